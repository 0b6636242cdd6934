"""The grammar of generated programs. `$kind` stands for any production of that kind.

Tensors hold small whole numbers, so arithmetic is exact in any order and branches on it are stable.
Their kinds keep shapes compatible: a `batch` is [rows of x, 4], `rows` is [at least 1, 4], a
`stretch` is [any number, 4], a `vector` is [4], a `square` is [4, 4], a `point` is 0-d, an `image`
is [any number, 4, at least 1, at least 1], and `any` has any shape and dtype. A `loose`
tensor changes its shape in place, so callers only ever get copies of it.

Three things that torch leaves open are avoided:
- What is written never overlaps what it is computed from, so sources are `new_*`.
- Elements that overlap each other, as in `windows`, are written only one row at a time.
- Dead-code removal decides whether an unused operator raises or draws, so both go to the state.

`is` never meets tensors of the state, as saved IR has one name for equal views of a storage.
"""


def _rules(text):
    """Productions are separated by `|` or by lines."""
    return [rule.strip() for rule in text.replace("\n", "|").split("|") if rule.strip()]


def _same_shape(kind):
    # Dropout gets a new tensor: torch takes its result for a copy, and drops writes through it.
    return f"""
        $new_{kind} | $new_{kind} | ${kind}.contiguous() | ${kind}.detach() | ${kind}.float()
        ${kind}[:] | ${kind}.add_($small) | ${kind}.neg_() | (${kind} if $bool else ${kind})
        torch.dropout($new_{kind}, 0.5, False) | ${kind}.double().float()
    """


def _computed(kind):
    return f"""
        ${kind}.clone() | (-${kind}) | ${kind}.relu() | (${kind} + $small) | ${kind}.flip(-1)
        (${kind} * $vector).fmod(7) | (${kind} - $vector).fmod(9) | (${kind} + $point).fmod(9)
        (${kind} * $int).fmod(7) | (${kind} + $float).fmod(9) | ${kind}.clamp(-2, 3)
        (${kind} @ $square).fmod(7) | torch.zeros_like(${kind}) | ${kind}.roll($int, -1)
        (${kind} @ $owner.w + $owner.v).fmod(7) | ${kind}.cumsum(0).fmod(7)
        (F.linear(${kind}, $owner.w, $owner.u) * 2 - $owner.v).fmod(7)
        ${kind}.masked_fill($vector > 0, $float) | torch.maximum(${kind}, $vector)
    """


EXPRESSIONS = {
    "small": "1 | 2 | -1 | 3",
    "key": '"p" | "q" | "r" | name',
    "batch": f"""
        x | x | y | a | a | b | $batch.t().contiguous().t() | $batch.reshape(-1).reshape(-1, 4)
        $batch.t().reshape(x.size(0), 4) | $batch.unsqueeze(1).squeeze(1)
        $batch.t().reshape(4, -1).t() | $child($batch, $int) | $child($batch, $int)
        $helper($batch, $int) | {_same_shape("batch")}
    """,
    "new_batch": f"""
        ($batch + $batch).fmod(9) | ($batch * $batch).fmod(7) | torch.ones(x.size(0), 4)
        torch.where($batch > 0, $batch, $batch) | $vector.repeat(x.size(0), 1)
        ($batch + torch.arange(x.size(0)).unsqueeze(1)).fmod(9) | $vector.expand_as(x).clone()
        torch.cat([$batch[:, 2:], $batch[:, :2]], 1) | {_computed("batch")}
    """,
    "rows": f"""
        r | r | x | $owner.h | $owner.h | $batch | $batch | $square | $rows[::2] | $rows[:$count]
        $rows[-$count:] | $vector.unsqueeze(0) | $rows.chunk(2)[-1] | $rows.split($count)[0]
        r[$int % r.size(0):] | r.narrow(0, r.size(0) // 2, 1) | {_same_shape("rows")}
    """,
    "new_rows": f"""
        torch.cat([$rows, $rows])[-9:] | torch.stack($vectors + [$vector])[-9:]
        torch.full([$count, 4], $float) | torch.constant_pad_nd($rows, [0, 0, $count, 0])[:9]
        $rows[torch.tensor([0, -1])] | {_computed("rows")}
    """,
    "stretch": f"""
        seq | seq | seq | q | q | $owner.log | $owner.log | $rows | $stretch[1:] | seq[::2]
        $stretch[:n] | $stretch[-$count:] | $stretch.t().contiguous().t() | $batch[$batch[:, 0] > 0]
        $image.permute(0, 2, 3, 1).reshape(-1, 4)[:9] | {_same_shape("stretch")}
    """,
    "new_stretch": f"""
        torch.cat([$stretch, $stretch])[-12:] | torch.ones(max(n, 0), 4) | {_computed("stretch")}
        $vector.repeat(seq.size(0), 1) | (seq + torch.arange(seq.size(0)).unsqueeze(1)).fmod(9)
    """,
    "image": f"""
        image | image | image | m | m | $image.transpose(2, 3) | $image[:, :, ::2] | $image[1:]
        $image.contiguous(memory_format=torch.channels_last) | {_same_shape("image")}
    """,
    "new_image": """
        $image.clone() | $image.relu() | ($image + $vector.reshape(4, 1, 1)).fmod(9)
        torch.conv2d($image, $square.reshape(4, 4, 1, 1), $vector).fmod(7)
        torch.conv2d($image, $square[:, :, None, None].repeat(1, 1, 3, 3), None, $count, 1).fmod(7)
        torch.conv2d($image, $square.reshape(4, 1, 2, 2), None, 1, 1, 1, 4)[:, :, :5, :5].fmod(7)
        F.max_pool2d($image, 2, 2, 1) | F.avg_pool2d($image, 3, 1, 1, divisor_override=1).fmod(9)
        F.pad($image, [1, 0, 0, 1])[:, :, :5, :5] | torch.cat([image, image.neg()], 0)
        torch.upsample_nearest2d($image, [2, $count]) | $image.flip(-1) | torch.zeros_like($image)
    """,
    "drawn": """
        torch.randint(-3, 4, [4]).float() | torch.randint_like($vector, 5)
        torch.randperm(4).float()
        torch.dropout($vector, 0.5, True).fmod(7) | (torch.rand([17]) * 4).floor()[-4:]
        torch.randint(4, [4], generator=rng).float() | torch.randn($count, 4)[-1].sign()
        torch.randint(3, seq.size()).sum(0).float().fmod(9)
    """,
    "vector": f"""
        v | v | e | $owner.v | $owner.v | $owner.u | $box.v | $pair[0] | $rows[0] | $rows[-1]
        x[$int % x.size(0)] | $square[:, $int % 4] | $square.diagonal() | $rows.unbind(0)[-1]
        $table.get($key, $vector) | ($vectors + [$vector])[0] | $windows[-1] | $box.step($vector)
        either($optional, $vector) | unite($union, $vector)
        $vector.view(2, 2).t().reshape(4) | {_same_shape("vector")}
    """,
    "new_vector": f"""
        torch.zeros(4) | torch.tensor([1.0, 2.0, 0.0, -1.0]) | $rows.sum(0).fmod(9)
        $rows.amax(0) | torch.tensor([$float, 1.0, $float, 2.0]) | $vector.sort()[0]
        torch.tensor([$int, 1, x.size(0), 2]).float() | {_computed("vector")}
        $stretch.sum(0).fmod(9) | $image.sum([0, 2, 3]).fmod(9)
        ($stretch.t() @ $stretch)[0].fmod(7)
    """,
    "square": """
        $owner.w | $owner.w | s | $square.t() | $square.t().contiguous() | $square.clone()
        torch.outer($vector, $vector).fmod(5) | ($batch.t() @ $batch).fmod(5) | torch.eye(4)
    """,
    "windows": """
        w | w | $vector.expand(3, 4) | $rows.reshape(-1).unfold(0, 4, 2)
        $square.flatten().unfold(0, 4, 1)
    """,
    "point": """
        $any.sum().float().fmod(9) | $rows.max() | $vector[$int % 4] | torch.tensor($float)
        $windows.sum().fmod(9) | $owner.v[1]
    """,
    "any": """
        t | t | z | z | $rows | $vector | $point | $rows.t() | $rows[1:] | $rows[$int:$int]
        $rows[:, 1:3] | $rows[:, ::2] | $any.flatten() | $any.unsqueeze(0) | $any.squeeze()
        $any.contiguous() | $any.transpose(0, -1) | $any.reshape(-1)[$int:] | $any.float()
        $any.clone() | ($any + $int).fmod(9) | $any.long() | $rows.reshape(2, -1) | $any.abs()
        $rows.t().reshape(4, -1) | $rows.t().reshape(-1, 4) | $rows.diagonal($small)
        $rows.t()[:, ::2].reshape(-1) | $rows.t().unfold(1, 1, 2) | $rows.unflatten(1, [2, 2])
        $rows.t().contiguous()[:, :$count] | torch.arange($count) | $rows[$rows.size(0):]
        $batch[$batch > 0] | $any.reshape(-1).flip(0) | z.transpose(0, -1).reshape(z.size())
        $any.reshape(-1)[$int:$int:$count] | $any.reshape(-1).repeat($count)[:20] | $rows.triu($int)
        $rows.t().reshape(2, -1) | x.t().reshape(x.size()) | ($any > $int).long()
        F.max_pool1d($rows.t(), 2, 2, 1) | F.pad($rows, [$int % 3, 0, 0, $count])
        F.conv1d($rows.t(), $square.unsqueeze(2), None, $count).fmod(7) | torch.arange(0, $count, 2)
        torch.cat([$any.flatten(), $any.flatten()])[-20:] | $rows.roll($int, 0) | $rows.t().relu()
        torch.full_like($any, $int) | ($rows.t() + $vector.unsqueeze(1)).fmod(9)
        $any.remainder($count) | torch.cat([$batch, $batch], 1)
        ($rows.t().unsqueeze(0) + torch.ones(2, 1, 1)) | $batch.t().double()
        ($batch @ $rows.t()).fmod(7) | $stretch | $stretch.t() | $image | $image | $image.flatten(1)
        $image.flatten(2) | $image.permute(0, 2, 3, 1).flatten()
        $rows.unfold(1, 2, 2).contiguous()
        $loose.clone() | $owner.pool.clone()
        (x.t().expand(2, 4, x.size(0)) + 1) | ($stretch @ $stretch.t()).fmod(7)[:4]
    """,
    "loose": """
        c | c | h | h | $owner.buf | $owner.buf | $owner.bufs[0] | ls[-1] | ls[0] | $new_loose
        $loose.detach() | $loose.contiguous() | $loose.transpose(0, -1) | $loose.flatten()
        ($loose if $bool else $loose) | $loose.unsqueeze(0)[0] | $loose.add_(1) | $loose.float()
    """,
    "new_loose": "torch.zeros(0) | $any.float().clone() | $rows.t().relu() | ($loose + 1).fmod(9)",
    "count": "1 | 2 | 3 | ($int % 5 + 1) | x.size(0) | (x.size(0) // 2 + 1) | (abs(n) + 1)",
    "int": """
        n | n | i | i | $small | 0 | $owner.k | $owner.k | $box.k | $pair[1] | x.size(0)
        $rows.size(0) | $any.numel() % 11 | $any.dim() | len($vectors) | len($table) | (n + 1)
        ($int + $int) % 13 | ($int - $int) % 7 | ($int * $int) % 11 | ($int // 2) | (-$int)
        (x.size(0) - $small) | min($int, $int) | int($point) | int($bool) | sum($ints) % 9
        ($ints + [$int])[0] | len(str($ints)) % 9 | ($int // $count) | ($int % $count)
        seq.size(0) | $stretch.size(0) % 7 | $image.size(2) | int($vector.argmax())
        ($int * 6364136223846793005 * 31 + x.size(0)) % 13 | int(($stretch > 0).sum()) % 5
    """,
    "float": "g | f | 2.0 | -1.0 | $owner.f | float($int) | float($point) | ($float + $float) % 5",
    "bool": """
        flag | flag | $owner.on | $owner.on | ($int > $int) | ($int % 2 == 0) | (n > 2)
        (x.size(0) > $small) | ($int == $int) | ($float < $float) | bool($point > 0) | (not $bool)
        ($bool and $bool) | ($bool or $bool) | ($optional is None) | ($key in $table)
        ($int in $ints) | ($ints == $ints) | ($any.size() == $any.size()) | (x is y) | (a is b)
        (a is $batch) | (d is $owner.d) | (vs is $vectors) | $batch.is_contiguous()
        $image.is_contiguous() | is_channels_last($image)
        (seq.size(0) == 0) | ($stretch.size(0) > 1) | $observed | $observed
    """,
    "observed": """
        bool($point > $point) | bool(($stretch > 1).any()) | bool($vector[0] > 0)
        torch.equal($vector, $vector) | bool($owner.v.sum() > 0) | bool(($batch != 0).all())
    """,
    "vectors": """
        vs | vs | given | $owner.vs | $owner.vs | [$vector] | [$vector, $vector] | $vectors[1:]
        $rows.unbind(0) | $vectors.copy() | $table.values() | [-item for item in $vectors]
        ($vectors if $bool else $vectors) | $nested[0] | $nested[-1]
    """,
    "nested": "vss | $owner.vss | [$vectors, $vectors]",
    "ints": "ns | ns | $owner.ns | [$int, $int] | [1, 2] | $any.size() | sorted($ints) | $ints[:2]",
    "table": 'd | d | $owner.d | {"p": $vector} | {$key: $vector, "q": $vector} | $table.copy()',
    "optional": "o | maybe | $owner.o | $table.get($key) | ($vector if $bool else None)",
    "union": "u | u | $int | $vector | $vectors",
    "pair": "p | $owner.p | ($vector, $int)",
    "box": "box | $owner.box | Box($vector, $int)",
    # Rounded values, which are only ever returned.
    "inexact": """
        $rows.softmax(0) | $rows.mean(0) | ($any / $count).tanh()
        normalized(F.linear($rows.reshape(-1, 4), $owner.w), $owner.v, $owner.u)
    """,
    "result": """
        $batch | $rows | $vector | $any | $int | $float | $bool | $vectors | $table | $optional
        $pair | $ints | $inexact | a | v | t | r | i | vs | str($ints) | $stretch | $image
    """,
}

STATEMENTS = {
    "assign": """
        a = $batch | b = $batch | a, b = b, a | r = $rows | v = $vector | e = $vector | s = $square
        t = $any | w = $windows | i = $int | f = $float | vs = $vectors | ns = $ints | d = $table
        o = $optional | p = $pair | v, i = $pair | box = $box | vss = $nested | v, e = e, v
        u = mixed($int, $vector, $vectors) | q = $stretch | m = $image
    """,
    "write": """
        $any.add_($int) | $any.neg_() | $any.fill_($int) | $any.zero_() | $any.clamp_(-1, 2)
        $batch.add_($new_batch.fmod(5)) | $batch.copy_($new_batch) | a += $new_vector.fmod(5)
        $rows.sub_($new_vector.fmod(5)) | $vector.copy_($new_vector) | $vector.add_($float)
        $rows[0] = $new_vector | $rows[:, $int % 4] = $float | $vector[1:3] = $float | v += 1
        $rows.masked_fill_($new_vector > 0, 2) | $rows[torch.tensor([0])] = $new_vector
        $square.relu_() | $windows[0].add_(1) | a.add_(a).fmod_(7) | $owner.v.add_(1) | t -= 1
        torch.add($new_vector, 1, out=$vector) | $vector.index_fill_(0, torch.tensor([2]), $float)
        $stretch.add_($new_vector.fmod(5)) | $image.reshape(-1).add_(1) | $image.flatten(2).neg_()
    """,
    "state": """
        $owner.v = $vector | $owner.u = $vector | $owner.h = $rows | $owner.w = $square
        $owner.k = $int | $owner.k += 1 | $owner.f = $float | $owner.on = $bool | $owner.p = $pair
        $owner.vs = $vectors | $owner.ns = $ints | $owner.d = $table | $owner.o = $optional
        $owner.h = torch.cat([$owner.h, $rows])[-7:] | $owner.box = $box | $owner.vss = $nested
        box.v = $vector | box.k = $int | $swap | $swap | a = $child($batch, $int)
        layer: Layer = $layers[$int % 2]; a = layer.forward($batch, $int)
        $self.log = torch.cat([$self.log, seq]) | $owner.log = $stretch | $owner.o = None
        $self.log = torch.cat([$self.log, $vector.unsqueeze(0)]) | $owner.log = $owner.log[:0]
        $owner.log = torch.cat([$owner.log, $stretch])[-6:]
    """,
    "draw": """
        $owner.v = $drawn | $owner.u = $drawn | $owner.k = int(torch.randint(5, [1]))
        $owner.v.random_(-2, 3) | $owner.w.bernoulli_(0.5) | torch.manual_seed($int)
        rng.manual_seed($int); $owner.u = torch.randperm(4, generator=rng).float()
    """,
    # The same expression twice, where it must not be merged.
    "repeat": """
        e = $vector; f = float(e.sum()); $vector.add_(1); f = (float(e.sum()) - f) % 5
        $self.k = bumped($self.o); $self.o = None
        $self.k = bumped($self.d.get("p")); $self.d.clear()
        $self.k = bumped($self.vs[0] if len($self.vs) > 0 else None); $self.vs.clear()
        $owner.v = (torch.randint(3, [4]) - torch.randint(3, [4])).float()
    """,
    "container": """
        $vectors.append($vector) | vs.append($vector) | $vectors.insert(0, $vector)
        $vectors.reverse() | $vectors.clear() | $vectors.extend([$vector]) | vs += [$vector]
        $ints.append($int) | $ints.sort() | $ints.reverse() | $table[$key] = $vector
        $table.update({"r": $vector}) | v = $table.pop($key, $vector) | $table.clear()
        e = $table.setdefault($key, $vector) | $nested.append($vectors) | $nested[0] = $vectors
    """,
    "reshape": """
        c = $loose | h = $loose | ls.append($loose) | $owner.buf = $loose | $owner.bufs[0] = $loose
        raised($loose) | $loose.squeeze_() | $loose.squeeze_(0) | $loose.transpose_(0, -1)
        regrown($loose, $count) | regrown($loose, $int % 7) | $loose.set_($loose) | $loose.set_()
        torch.add($new_rows, 1, out=$loose) | torch.cat([$new_vector, $new_vector], out=$loose)
        $loose.resize_as_($rows).fill_($int) | $loose.neg_() | i = $loose.dim() + $loose.numel() % 5
        $owner.pool.resize_($int % 9).add_(1) | i = c.numel() % 5; $loose.resize_(0); i -= c.dim()
    """,
    "fail": """
        assert $int != 3 | assert x.size(0) != 3, "three rows" | $owner.k = 12 // ($int + 1)
        $owner.v = $rows[$int % 3] | $owner.v = $vectors[$int % 2] | $owner.u = $table[$key]
        $owner.u = $vectors.pop() | $owner.h = ($rows + $rows[:2]).fmod(9)
        $owner.h = $rows.index_select(0, $vector[:1].long().abs() % 3) | $owner.v = $stretch[0]
        $owner.log = $image.view(-1, 4)[:5]
        $owner.log = $image.permute(0, 2, 3, 1).view(-1, 4)[:5]
        $owner.v = $vector.to(torch.int8).fill_($int * 40).float().fmod(7)
        $owner.u = $rows[$vector.long()][0]; $owner.k += 1; $owner.u = $vector
        $owner.u = torch.remainder($vector.long(), $int).float() | $owner.v = $stretch.amax(0)
    """,
}

BLOCKS = _rules("""
    if $bool: | if $bool: | if $bool: | for i in range($count): | for _ in range(2):
    for i in range($int % 3): | for v in $vectors[:3]: | for e in $rows[:3]: | with torch.no_grad():
    for i in range(n, 0, -2): | while countdown(fuel) and $bool: | for v in $table.values():
    with Counted($box): | if $observed: | if $observed: | while countdown(fuel) and $observed:
    for i in range(seq.size(0)): | for e in $stretch[:4]: | for i in range(n):
""")

LOCALS = {
    "a": "x | x.clone() | y + 1",
    "b": "y | x | x * 2",
    "r": "x | $owner.h | y.clone()",
    "v": "x[0] | $owner.v | torch.ones(4) | y[-1] + 1",
    "e": "y[0] | $owner.u | $owner.v | torch.ones(4) | y[-1] + 1",
    "s": "$owner.w | torch.eye(4)",
    "t": "z | x | z.clone()",
    "w": "x.reshape(-1).unfold(0, 4, 2) | $owner.w.flatten().unfold(0, 4, 3) | y[0].expand(2, 4)",
    "i": "n | 1 | $owner.k",
    "f": "g | 1.0",
    "vs": "given | $owner.vs | [x[0], y[0] + 1] | torch.jit.annotate(List[Tensor], [])",
    "vss": "[given] | $owner.vss | [[x[0]], [torch.ones(4)]]",
    "ns": "[n, 2] | $owner.ns | [3, 1] | x.size()",
    "d": '$owner.d | {"p": x[0]} | {"q": torch.ones(4), "p": y[0]}',
    "o": "maybe | $owner.o",
    "p": "(x[0], n) | $owner.p",
    "box": "Box(y[0], n) | $owner.box",
    "u": "mixed(n, x[0], given)",
    "q": "seq | $owner.log | seq + 1",
    "m": "image | image + 1",
    "c": "x.clone() | torch.zeros(0) | $owner.buf | y.t() + 1",
    "h": "x[0] + 1 | $owner.buf | $owner.bufs[0]",
    "ls": "[x + 1] | $owner.bufs[:1] | [torch.ones(1, 2), $owner.buf]",
    "rng": "torch.Generator()",
    "fuel": "[3]",
}
"""Each variable keeps one kind, so any statement can be deleted."""

SHOWN = {
    **dict.fromkeys("abrvestqm", "@ | @.clone() | @ * 2"),
    **dict.fromkeys(("i", "f", "ns", "d", "o", "p", "vss"), "@"),
    **dict.fromkeys("ch", "@.clone() | @.size()"),
    "ls": "ls[0].clone(), ls[-1].size()",
    "w": "w.sum(0) | w[-1]",
    "vs": "vs | torch.cat(vs + [x[0]])",
    "box": "box.v.clone(), box.k",
}
"""How a method returns a variable that it has used."""

ATTRIBUTES = {
    "v": "numbers(4) | base[1] | base[:, 2] | shared",
    "u": "numbers(4) | base[2] | base.view(-1)[2:6] | shared",
    "w": "numbers(4, 4) | base | base.t()",
    "h": "numbers(2, 4) | base[1:] | numbers(4, 3).t()",
    "log": "numbers(0, 4) | numbers(0, 4) | numbers(1, 4)",
    # torch cannot make a storage grow that it has loaded.
    "buf": "numbers(99)[:0] | numbers(33, 3)[:2] | loose | loose[1]",
    "bufs": "[numbers(99)[:3]] | [loose]",
    "pool": "numbers(8) | numbers(8)[:3]",
    "k": "0 | 1 | 2",
    "f": "1.0 | -2.0",
    "on": "True | False",
    "vs": "[numbers(4)] | [shared, base[0]] | [shared, shared] | []",
    "vss": "[[numbers(4)], [shared]]",
    "ns": "[2, 1] | [0]",
    "d": '{"p": numbers(4)} | {"q": shared, "p": base[3]} | {}',
    "o": "None | None | shared",
    "p": "(numbers(4), 1) | (shared, 2)",
    "box": "Box(numbers(4), 1) | Box(shared, 0)",
}
"""Every module may have these, and `base`, `shared` and `loose` are common to all."""

EXPRESSIONS, STATEMENTS, LOCALS, SHOWN, ATTRIBUTES = (
    {kind: _rules(text) for kind, text in table.items()}
    for table in (EXPRESSIONS, STATEMENTS, LOCALS, SHOWN, ATTRIBUTES)
)
