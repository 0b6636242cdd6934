"""Branches, loops, numbers and state stay inside one compiled function, at every size."""

import pytest

from tests.lowering.programs import explained_like_torch
from verglas.explanation import Segment

WHOLE = {
    "branch on data": "return x.exp() if bool(x.sum() > 0) else x * 2",
    "divmod": "q, r = divmod(x.size(0) - 4, n)\nreturn x * q + r, divmod(n, -2)",
    "functions of a number": "return x * math.log(n + 2.0, 2.0), math.radians(n), math.degrees(n)",
    "windows": """
        size = x.size(0)
        both = torch.hann_window(size) + torch.hamming_window(size, False, 0.6, 0.4)
        return x.t() * both, torch.blackman_window(n), torch.bartlett_window(n, False)
    """,
    "branch of two shapes": "y = x[1:] * 2 if float(x.sum()) > 0.5 else x.t() @ x\nreturn y + 1",
    "branch of two ranks": "y = x.sum(0) if bool(x.sum() > 0) else x * 2\nreturn y.exp()",
    "early return": """
        if x.size(0) == 0:
            return torch.zeros(1)
        if bool(x.max() > 1):
            return x.flatten()
        return x.sum(1)
    """,
    "raise": """
        self.h.add_(1)
        self.ring[n] = self.h
        assert x.size(0) != 5, f"bad length {x.size(0)}"
        if bool(x.sum() < -2):
            raise ValueError("too low")
        self.count += 1
        return x + self.h
    """,
    "state rebound on one way": """
        if bool(x.sum() > 0):
            self.h = self.h * 0.5 + x.sum(0)
        return self.h
    """,
    "a result that may be a row which is not there": """
        row = self.h + 1
        for row in x[:3]:
            pass
        return row
    """,
    "last row of a product": "return (x @ x.t()[:, :1].expand(-1, 5) + 1).relu()[-1]",
    "some rows of a product": """
        y = torch.ones(2, 1, 1) * x @ torch.ones(x.size(1), 3).cumsum(1) * self.h[0]
        return y[1:, n::2], (x * 2)[None][:, -1]
    """,
    "the end of a tensor that is also returned": "y = x * 2\nreturn y[-1], y[1:], (x + 1)[1:]",
    "a reshape that is a view only of a square": """
        y = x.t().reshape(x.size(0), x.size(1))
        return y.is_contiguous(), y.clone()
    """,
    "laid out like such a reshape": """
        y = x.t().reshape(x.size(0), 3) + 1
        return y.is_contiguous(), y.clone()
    """,
    "a size that is negative on the way that has no such tensor": """
        y = x[n % 3 :].chunk(2, 1)[0]
        y = y.reshape(y.size(1), y.size(0))
        if y.size(1) == 3:
            y[:, 1].mul_(2)
        return y
    """,
    "a size that is negative where a loop takes no turn": """
        ys = [torch.conv1d(x.t(), self.w.view(1, 3, 3)) * i for i in range(x.size(0) - 2)]
        return torch.cat(ys).sum(0) if len(ys) > 0 else x.sum(0)
    """,
    "and that empty list returned": """
        return [torch.conv1d(x.t(), self.w.view(1, 3, 3)) * i for i in range(x.size(0) - 2)]
    """,
    "a step through nothing": "y = x * 1\ny[y.size(0) :][:: n % 2 + 1].add_(1)\nreturn y",
    "write to what may be state": """
        y = self.h if bool(x.sum() > 0) else x.sum(0)
        y.add_(1)
        return y * self.h
    """,
    "write to state that a result may be": """
        y = self.h if n > 2 else torch.zeros(3)
        self.h.mul_(2)
        return y + 0
    """,
    "argument or copy": "return x if n % 2 == 0 else x + 1",
    "contiguous at sizes 0 and 1": "y = x.t().contiguous()\ny.add_(1)\nreturn x * 2",
    "returned contiguous": "return x.t().contiguous(), x.t().is_contiguous()",
    "squeeze": "return (x * 2).squeeze(0).sum(-1)",
    "loop over rows": """
        h = self.h
        for row in x:
            h = torch.tanh(h @ self.w + row)
        self.h = h
        return h * 2
    """,
    "list and its last item": """
        outs: List[Tensor] = []
        h = self.h
        for row in x:
            h = torch.tanh(h @ self.w + row)
            outs.append(h)
        return outs, h
    """,
    "list whose last item is state": """
        outs: List[Tensor] = []
        for row in x:
            self.h = torch.tanh(self.h @ self.w + row)
            outs.append(self.h)
        return outs
    """,
    "state list rebound to a longer one": """
        self.history = self.history + [x.sum(0)]
        return torch.stack(self.history).sum(0)
    """,
    "slices of unbind joined": """
        rows = x.unbind(0)
        return torch.stack(rows[1:], 1), torch.cat(rows[::-1][:-1])
    """,
    "attention scale": """
        q = x.t()[None]
        return torch.nn.functional.scaled_dot_product_attention(q, q, q, scale=(n + 2) ** -0.5)
    """,
    "pad value": "return torch.nn.functional.pad(x, [1, 2], value=n / 3)",
    "pad value that must be zero": """
        return torch.nn.functional.pad(x.sum(0)[None], [1, 1], "reflect", n % 2 / 3)
    """,
    "parameters of activations": """
        f = n / 7
        leaky = torch.nn.functional.leaky_relu(x.double(), f)
        return leaky, torch.threshold(x, f, -f), torch.nn.functional.hardtanh(x, -1.0, f)
    """,
    "folds of floats": """
        items = [n / 3, 0.7, math.log10(x.size(0) + 1)]
        return x * sum(items), max(items), min(items), int(math.log10(10.0 ** (n % 9)))
    """,
    "loop that adds lists": """
        rows: List[Tensor] = []
        counts = [n]
        for row in x:
            rows += [row * 2]
            rows.extend([row + 1, row.exp()])
            counts = counts + [counts[-1] + 1]
        return torch.stack(rows), counts
    """,
    "loop that runs backwards": """
        steps, rows, h = x.unbind(0)[::-1], [x.sum(0)], self.h
        for i in range(len(steps)):
            h = torch.tanh(h + steps[i])
            rows += [h]
        backwards = torch.stack(rows[::-1])
        rows.reverse()
        return backwards, torch.stack(rows)
    """,
    "slices of lists": """
        rows = [x.sum(0)]
        for row in x.unbind(0)[1:-1]:
            rows.append(row * 2)
        return torch.stack(rows[-3:]), len(rows[2:5]), len(rows[4:-4]), torch.cat(rows[1:])
    """,
    "loop that appends": """
        rows: List[Tensor] = []
        h = torch.zeros(3)
        for row in x.unbind(0):
            h = torch.tanh(h + row)
            rows.append(h)
        return torch.stack(rows, 1) + x.t()
    """,
    "loop that appends pieces": """
        parts: List[Tensor] = []
        for start in range(0, x.size(0), 4):
            parts.append(x[start : start + 4].cumsum(0))
        return torch.cat(parts), len(parts), parts[-1].sum()
    """,
    "loop over splits": "return torch.cat([part.flip(0) for part in x.split(2)])",
    "pieces that are joined": """
        y = torch.cat(x.split(2))
        y += torch.cat(x.t().chunk(5, 1), -1).t()
        return y, torch.cat(x.split(n + 1))
    """,
    "pieces that must be equal": "return torch.cat(x.split(2), 1), torch.stack(x.chunk(3), 2)",
    "joined pieces of images": """
        y = x.reshape(1, -1, 1, 3).expand(2, -1, 2, 3) + 0
        return torch.cat(y.split(2, 1), 1).view(-1), torch.cat(y.chunk(3, 1), 1)
    """,
    "joined chunks of turned images": """
        y = (x.reshape(1, -1, 1, 3).expand(2, -1, 2, 3) + 0).permute(0, 3, 1, 2)
        return torch.cat(y.chunk(3, 2), 2) * 2
    """,
    "halves that must be alike": """
        k = x.size(0) // 2
        a, b = x[:k], x[k:]
        return torch.stack([a, b], 1).flatten(), a.t() @ b, x.index_add(0, torch.arange(k), b)
    """,
    "halves as a signal and its filter": """
        k = x.size(0) // 2
        return torch.conv1d(x[None, :k], x[None, k:]) if k > 0 else x
    """,
    "chunks side by side, in a loop": """
        y = x * 1
        for i in range(n % 3):
            y = torch.cat([part * 2 for part in y.chunk(3)])
        return torch.cat(y.chunk(4), 1).flatten()
    """,
    "a slice that is never so long": """
        y = self.w[n:]
        return y.view(5, 3) + x.sum() if n == 7 or n < -9 else y
    """,
    "loop that gives its list": "return [row * 2 for row in x]",
    "loop that writes rows": """
        y = torch.zeros_like(x)
        for i in range(x.size(0)):
            y[i] = x[i] + y[i - 1]
            self.ring[i % 16] += 1
        return y
    """,
    "loop in place": "for i in range(n):\n    x += i\nreturn x",
    "loop that swaps": """
        a, b = x.sum(0), self.h + 0
        for _ in range(n):
            a, b = b, a + b
        return a + 0, b + 0
    """,
    "loop that grows a tensor": """
        y = x[:1]
        for i in range(n):
            y = torch.cat([y, y[-1:] * 0.5 + i])
        return y + 0
    """,
    "loop that keeps a slice": """
        tail, total = torch.zeros(0), x.sum(0)
        for row in x:
            if len(tail) == 0:
                tail = torch.zeros(2, 2)
            joined = torch.cat([tail, row.expand(2, 3)], 1)
            tail, total = joined[:, -2:], total + joined.sum()
        self.kept = tail
        return total + 0, tail.is_contiguous()
    """,
    "scatter into a view": """
        y = x.t().slice_scatter(x.t()[:1] * 2, 0, 0, 1)
        return x[:, 1:].select_scatter(y[0], 1, 0)
    """,
    "loop from None": """
        best: Optional[Tensor] = None
        for row in x:
            best = row + 0 if best is None else torch.maximum(best, row)
        return best
    """,
    "nested loops": """
        total = 0.0
        for i in range(x.size(0)):
            for j in range(i):
                total += float(x[i] @ x[j])
        return total
    """,
    "while": """
        y, steps = x.abs() + 1, 0
        while bool(y.sum() > 1e-2):
            y, steps = y / 2, steps + 1
        return y + 0, steps
    """,
    "break and continue": """
        kept: List[int] = []
        for i in range(x.size(0)):
            if bool(x[i, 0] < 0):
                continue
            kept.append(i)
            if len(kept) == n:
                break
        return kept, x[torch.tensor(kept, dtype=torch.long)]
    """,
    "long static loop": "y = x\nfor i in range(2000):\n    y = y * 0.999 + i % 3\nreturn y",
    "slices by numbers": "return x[n:], x[:n], x[-n:, 1:], x[:: abs(n) + 1]",
    "size from data": "k = int((x > 0).sum())\nreturn x.flatten().topk(k)[0], torch.ones(k, n + 1)",
    "view with -1": "return x.view(-1, 2) * 2",
    "padding to a stride": """
        y = torch.nn.functional.pad(x.flatten(), [0, (4 - x.numel() % 4) % 4])
        return y.view(y.numel() // 4, 4).sum(1)
    """,
    "broadcast of two lengths": "return x + x[:n]",
    "ring": """
        self.ring[self.count] = x.sum(0)
        self.count = (self.count + 1) % 16
        return self.ring[: self.count].sum(0) + self.ring[self.count - 1]
    """,
    "reset ring": """
        if n == 0:
            self.ring.zero_()
        else:
            self.ring[n % 16] += x.sum(0)
        return self.ring.sum(0)
    """,
    "growing cache": "self.cache = torch.cat([self.cache, x])[-20:]\nreturn x @ self.cache.t()",
    "optional state": """
        kept = self.kept
        self.kept = x.sum(0) if kept is None else kept + x.sum(0)
        return x * 2
    """,
    "numbers in state": """
        self.level = 0.9 * self.level + math.sqrt(abs(n)) / 3
        self.flag = not self.flag and n > 1
        self.count -= n // 2
        return x * self.level + self.count, self.flag, max(self.count, -3), int(self.level)
    """,
    "ints that wrap": """
        self.count = self.count * 6364136223846793005 + 1442695040888963407 + n
        return x + ((self.count >> 33) & 7), self.count % 10, self.count // -3, self.count ^ n
    """,
    "division by a number": "return x.sum(), 7 // n, -7 % n, x.size(0) / 2",
    "list by a number": "return [x + 1, x * 2, x - 3][n].exp(), [4, 5, 6][n]",
    "tolist": "y: List[int] = (x[:, 0] > 0).long().tolist()\nreturn y, len(y)",
    "growing list of numbers": "self.log.append(n)\nreturn x * len(self.log) + self.log[-1]",
    "sliding list": """
        self.history.append(x.sum(0))
        if len(self.history) > 5:
            self.history.pop(0)
        self.log.append(x.size(0))
        return torch.cat(self.history) + self.history[0].sum(), torch.tensor(self.log), self.log[n]
    """,
    "growing list of tensors": """
        self.history.append(x.sum(0))
        return torch.stack(self.history).mean(0) + self.history[-1]
    """,
}
# These are right, though a part of each is left to the interpreter.
PARTITIONED = {
    "rows of a slice whose length is settled late": "return (self.w * 1).t()[n % 3 :].unbind(0)",
    "Kaiser window": "return x.t() * torch.kaiser_window(x.size(0))",
    "list of strings": """
        names: List[str] = []
        for i in range(n):
            names.append("a" if bool(x.sum() > i) else "b")
        return x.exp(), names
    """,
    "dict that a loop fills": """
        found: Dict[int, Tensor] = {}
        for i in range(x.size(0)):
            found[i] = x[i].exp()
        return found
    """,
    "list and its slice": "rows = [row * 2 for row in x]\nreturn rows, rows[1:], rows[::-1]",
    "write through a slice of a list": """
        rows = [row * 2 for row in x]
        rows[::-1][0].add_(1)
        return torch.stack(rows)
    """,
    "list of one tensor many times": "y = x.exp()\nreturn [y for _ in range(n)]",
    "item written after it was appended": """
        rows: List[Tensor] = []
        h = torch.zeros(3)
        for row in x:
            rows.append(h)
            h += row
        return torch.stack(rows + [h])
    """,
    "list and the item before its last": """
        outs: List[Tensor] = []
        h, before = x.sum(0), x.sum(0)
        for row in x:
            before, h = h, h + row
            outs.append(h)
        return outs, h, before
    """,
    "reversed list and its first item": """
        outs: List[Tensor] = []
        h = x.sum(0)
        for row in x:
            h = h + row
            outs.append(h)
        outs.reverse()
        return outs, h
    """,
    "longer copy of a list that then changes": """
        longer = self.history + [x.sum(0)]
        self.history.append(x.sum(0) * 2)
        if len(self.history) > 6:
            self.history.pop(0)
        return longer
    """,
    "rank that a loop changes": "for _ in range(n % 4):\n    x = x.unsqueeze(0) + 1\nreturn x",
    "write to an item of a growing list": """
        self.history.append(x.sum(0))
        self.history[n % len(self.history)].add_(1)
        return torch.stack(self.history)
    """,
    "text of a number": "return x.exp(), str(n) + str(x.size(0))",
    "loop that may give a view": """
        y = x.exp()
        z = y
        for _ in range(n):
            z = z[1:]
        z += 1
        return y
    """,
}
BACKENDS = ["numpy", "native"]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", WHOLE)
def test_a_method_is_one_segment_that_stops_compiling(name, backend):
    (segment,) = explained_like_torch(WHOLE[name], backend)
    assert isinstance(segment, Segment)
    assert segment.compilations <= 4
    assert not segment.interpreted


@pytest.mark.parametrize("name", PARTITIONED)
def test_what_does_not_lower_is_still_right(name):
    steps = explained_like_torch(PARTITIONED[name], "numpy")
    assert sum(step.compilations for step in steps if isinstance(step, Segment)) <= 16
