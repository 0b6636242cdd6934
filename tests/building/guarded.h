/* Memory that is full of garbage, between pages that cannot be touched. It ends at the second. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define CHECK(x) ((x) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #x), exit(1)))
enum { PAGE = 65536 };

static inline size_t in_pages(size_t bytes) { return (bytes + PAGE - 1) / PAGE * PAGE; }

static inline void *guarded(size_t bytes) {
  size_t span = in_pages(bytes);
  char *start = (char *)mmap(0, span + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(start != MAP_FAILED && (!span || !mprotect(start + PAGE, span, PROT_READ | PROT_WRITE)));
  memset(start + PAGE, 0xFF, span);
  return start + PAGE + span - bytes;
}

static inline void *first_page(void *memory, size_t bytes) {
  return (char *)memory + bytes - in_pages(bytes);
}

/* It cannot be written. */
static inline void *guarded_copy(const void *source, size_t bytes) {
  void *memory = memcpy(guarded(bytes), source, bytes);
  CHECK(!bytes || !mprotect(first_page(memory, bytes), in_pages(bytes), PROT_READ));
  return memory;
}

static inline void release(void *memory, size_t bytes) {
  for (char *before = (char *)first_page(memory, bytes); before < (char *)memory; before++)
    CHECK(*before == (char)0xFF);
  void *gone = mmap(first_page(memory, bytes), in_pages(bytes) + 1, PROT_NONE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
  CHECK(gone != MAP_FAILED);
}
