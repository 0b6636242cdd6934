/* Finds the speech in a WAV file with Silero VAD, without Python. `make demo-c` builds and runs it.
 * The file must hold 16-bit PCM at 16 kHz. Its channels are mixed. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "vad.h"

enum { RATE = 16000, FRAME = 512, SHORTEST_PAUSE = 5 /* frames */ };
static const float STARTS_ABOVE = 0.5f, ENDS_BELOW = 0.35f;

struct wav {
  FILE *file;
  uint32_t channels, bytes_left;
};

static void fail(const char *subject, const char *problem) {
  fprintf(stderr, "%s: %s\n", subject, problem);
  exit(1);
}

static void check(int status) {
  if (status) fail("the detector", vad_error(status));
}

static uint32_t little_endian(const unsigned char *bytes, int count) {
  return count ? bytes[0] | little_endian(bytes + 1, count - 1) << 8 : 0;
}

static struct wav open_wav(const char *path) {
  struct wav wav = {fopen(path, "rb"), 0, 0};
  unsigned char head[16];
  if (!wav.file) perror(path), exit(1);
  if (!fread(head, 12, 1, wav.file) || memcmp(head, "RIFF", 4) || memcmp(head + 8, "WAVE", 4))
    fail(path, "this is not a WAV file");
  while (fread(head, 8, 1, wav.file)) {
    uint32_t size = little_endian(head + 4, 4);
    if (!memcmp(head, "data", 4) && wav.channels) return wav.bytes_left = size, wav;
    if (!memcmp(head, "fmt ", 4) && size >= 16 && fread(head, 16, 1, wav.file)) {
      if (little_endian(head + 4, 4) != RATE || little_endian(head + 14, 2) != 16)
        fail(path, "this example reads only 16-bit samples at 16 kHz");
      wav.channels = little_endian(head + 2, 2), size -= 16;
    }
    if (fseek(wav.file, (long)size + size % 2, SEEK_CUR)) break;
  }
  fail(path, "it holds no audio");
  return wav;
}

/* Gives whether there was any of it. The last is filled up with silence. */
static bool read_frame(struct wav *wav, float *frame) {
  unsigned char bytes[2];
  uint32_t count = 0;
  memset(frame, 0, FRAME * sizeof *frame);
  while (count < FRAME * wav->channels && wav->bytes_left >= 2 && fread(bytes, 2, 1, wav->file)) {
    frame[count++ / wav->channels] += (int16_t)little_endian(bytes, 2) / 32768.0f / wav->channels;
    wav->bytes_left -= 2;
  }
  return count;
}

static double now(void) {
  struct timespec time;
  timespec_get(&time, TIME_UTC);
  return (double)time.tv_sec + time.tv_nsec * 1e-9;
}

static void print_span(long start, long end) {
  printf("%6.2f s to %6.2f s\n", (double)start * FRAME / RATE, (double)end * FRAME / RATE);
}

int main(int argc, char **argv) {
  if (argc != 2) fail("usage", "find_speech FILE.wav");
  struct wav wav = open_wav(argv[1]);
  void *stream = aligned_alloc(64, vad_size());
  check(vad_init(stream, vad_size()));

  printf("Speech in %s:\n", argv[1]);
  float frame[FRAME], probability;
  long count = 0, start = -1, end = 0;
  double seconds = 0;
  for (; read_frame(&wav, frame); count++) {
    double before = now();
    check(vad_forward(stream, frame, &probability));
    seconds += now() - before;
    if (probability >= (start < 0 ? STARTS_ABOVE : ENDS_BELOW)) {
      start = start < 0 ? count : start, end = count + 1;
    } else if (start >= 0 && count - end >= SHORTEST_PAUSE) {
      print_span(start, end);
      start = -1;
    }
  }
  if (start >= 0) print_span(start, end);
  if (!count) fail(argv[1], "it holds no audio");
  if (!end) puts("  none");
  printf("%ld frames of %d ms, %.0f us per frame\n", count, FRAME * 1000 / RATE,
         seconds / count * 1e6);
  free(stream);
  fclose(wav.file);
}
