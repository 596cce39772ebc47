"""Templates. A hole is `$` and a letter: one of `EXPRESSIONS`, or `$S` for a block."""

# Each variable, and how it starts. Whatever is an argument is made by the same text.
VARIABLES = {
    "a": "[int(v) for v in x]",
    "b": "[3, -1, 4]",
    "n": "[[1], [], [2, 5, 2]]",
    "t": "[(int(v), k / 2) for k, v in enumerate(x)]",
    "m": "[x[1:] * 1.0, np.ones(2)]",
    "d": "{int(v): k for k, v in enumerate(x)}",
    "p": "{(0, 1): 0.5}",
    "g": "defaultdict(list)",
    "c": "Counter(x.tolist())",
    "s": "{int(v) % 5 for v in x}",
    "u": "set()",
    "q": "deque([1, 2, 3])",
    "w": "deque(maxlen=3)",
    "h": "[]",
    "z": "''.join('abc'[v % 3] for v in x)",
    "y": "{'ab': 1, 'c': 2}",
    "r": "tuple(x.tolist())[:3]",
    "f": "{(1, 2), (3,)}",
    "o": "OrderedDict(enumerate(x.tolist()))",
}


def _each(text):
    return [part.strip() for part in text.replace("\n", ";;").split(";;") if part.strip()]


EXPRESSIONS = {
    "K": _each("0;; 1;; -1;; 2;; -2;; 3;; i;; (i % 3);; (total % 4);; -i"),
    "I": _each("""
        $K;; $K;; $K;; $K;; $K;; ($I + $K);; ($I * 3 % 11);; len($L);; sum($L);; a[$K];; b[$K];; q[$K]
        n[$K][-1]
        max($L, default=0);; min($L, key=abs, default=1);; a.pop();; b.pop($K);; a.count($I);; b.index($K)
        d[$K];; d.get($I, -1);; d.pop($I, 7);; d.setdefault($K, $I);; d.popitem()[0];; len(d)
        next(iter(d), 0)
        c[$I];; c.total();; len(g[$K]);; len($T);; sum($T);; q.popleft();; q.pop();; len(w);; heapq.heappop(h)
        heapq.heappushpop(h, $I);; heapq.heapreplace(h, $K);; bisect.bisect(sorted(a), $I);; t[$K][0]
        int(m[$K].sum());; int(p.get(($K, 1), 2.0) * 2);; max(d, key=d.get, default=0);; int($B)
        len($Z);; $Z.count($Z);; $Z.find($Z, $K);; ord($Z[$K]);; y.get($Z, -1);; int(str($I)[::-1].strip('-'))
        $R[$K];; sum($R);; $R.count($K);; o.popitem(last=$B)[1];; len({frozenset($L), frozenset($R)})
        sum(k * v for k, v in d.items());; int(np.array($L).sum())
    """),
    "B": _each("""
        $I < $I;; $I in $L;; $I in d;; $I not in $T;; $K in q;; bool(a);; not q;; $L == $L;; $L < $L
        $T <= $T
        $T == $T;; a is b;; n[0] is a;; s.isdisjoint($L);; d == dict(c);; $K in d.values();; ($K, 1) in p
        $Z == $Z;; $Z < $Z;; $Z in $Z;; $Z in y;; $Z.endswith($Z);; $R == $R;; $R < $R;; $R in f
        any(v > $K for v in $L);; d.get($K) is None;; q == w
    """),
    "L": _each("""
        a;; a;; b;; b;; [];; [$I, $I];; n[$K];; g[$K];; a[$K:];; a[:$K];; b[::-1];; a[$K:$K:-2]
        ($L + $L)[:40];; [$I] * $K;; a.copy();; list(d);; list(d.values());; list(reversed(d));; list(q)
        list(w);; sorted($T);; sorted($L, reverse=$B);; sorted($L, key=lambda v: v % 3)
        [v + i for v in $L if v % 2];; list(range($K))
        [v for row in n for v in row][:40];; [*b, $I];; heapq.nsmallest(2, a)
        [k for k, _ in c.most_common($K)]
        list($R);; list(itertools.accumulate($L));; [j - k for j, k in itertools.combinations($L[:4], 2)]
        [sum(e) for e in itertools.permutations($R[:3])];; [len(e) for e in $Z.split('a')];; list(o)
        [max(e) for e in zip(*n[:$K])];; copy.deepcopy($L)
        [j * k for j, k in zip(a, q)];; list(c.elements())[:40];; list(map(abs, $L))
    """),
    "Z": _each("""
        z;; z;; z;; 'a';; 'ab';; '';; z[$K];; z[$K:];; z[::-1];; ($Z + $Z)[:9];; str($I);; f'{z}{i}'[-5:]
        z.replace('a', $Z)[:9];; z.strip($Z);; z.upper();; ''.join(sorted($Z));; min(y, default='')
    """),
    "R": _each(
        "r;; r;; tuple($L);; (1, 2);; ();; r[$K:];; ($R + $R)[:5];; (*$L, $I)[-4:];; tuple(sorted($R))"
    ),
    "T": _each("s;; s;; u;; {$I, $I};; set($L);; ($T | $T);; ($T & $T);; ($T - $T);; ($T ^ $T);; s.copy()"),
}
STATEMENTS = _each("""
    total = (total * 3 + $I) % 1009;; total = (total + $I) % 1009;; i = $I % 5;; a = $L;; b = $L;; a, b = b, a
    a.append($I);; b.append($I);; b.extend($L);; a += $L;; a.insert($K, $I);; a.remove($K);; a.reverse()
    b.sort()
    a[$K] = $I;; b[$K] += $I;; del a[$K];; a[$K:$K] = $L;; del a[$K::2];; a[::2] = $L;; b.clear();; b *= 2
    n.append($L);; n[$K] = $L;; n[$K].append($I);; n[$K] += [$I];; n.sort();; n = n[1:] + [$L];; n.pop()
    t.append(($I, $I / 4));; t.sort(key=lambda e: e[1]);; heapq.heappush(t, ($I, 0.5));; heapq.heapify(t)
    m.append(m[$K] * 2);; m[$K] += 1;; m[$K] = np.arange(i % 4) * 0.5;; m.append(m[0][1:]);; m = m[::-1][:3]
    d[$I] = $I;; d[$K] = $I;; d[$K] += 1;; del d[$K];; d.update(zip($L, $L));; d = {v: i for v in $L}
    d.clear()
    d = d.copy();; d |= dict(c);; p[$K, $K] = $I / 2;; g[$I].append($I);; g[$K] = $L;; g.pop($K, b)
    c[$I] += 1;; c.update($L);; c.subtract($L);; c = c + Counter($L);; c -= Counter($L);; del c[$K]
    s.add($I);; u.add($I);; s.discard($I);; s.remove($K);; u.update($L);; s &= $T;; u ^= $T;; s -= $T;; u = $T
    q.append($I);; q.appendleft($I);; q.extend($L);; q.extendleft($L);; q.rotate($K);; q[$K] = $I
    q.remove($K)
    q.insert($K, $I);; del q[$K];; q.reverse();; w.append($I);; w.appendleft($I);; w.extend($L)
    z = $Z;; z = $Z;; y[$Z] = $I;; y.pop($Z, 0);; r = $R;; f.add($R);; f.discard($R);; o[$K] = $I
    o.move_to_end($K)
    heapq.heappush(h, $I);; heapq.heappush(h, $K);; bisect.insort(b, $I)
""")
# Every container is cut short before it can grow far, as are the lists above that could double one.
_SHORT = "\n    if len(a) + len(b) + len(n) + len(q) + len(g) > 60:\n        break"
COMPOUND = [
    "if $B:\n$S",
    "if $B:\n$S\nelse:\n$S",
    # Appends that run without branches, and tables whose keys collide, leave and come back.
    "e = []\nfor v in x:\n    if v > $K:\n        e.append(int(v) * 2)\nb = e",
    "e = [$K]\nfor v in x:\n    if v % 2:\n        e.append(int(v))\n    else:\n        total += len(e)",
    "for k in range(len(x)):\n    if x[k] < $K:\n        b.append(k)\n        t.append((k, 0.5))",
    "for k in range(70):\n    d[k * 64 % 1216] = k\n    total += d.pop((k + $K) * 128 % 1216, 1)",
    "for k in range(70):\n    u ^= {k * k % 23 * 32}\n    total += (k + $K) % 23 * 32 in u",
    "for k in range(1, len(x)):\n    p[int(x[k]) % 3, int(x[k - 1])] = 0.5\n    total += int(x[k]) + $K in s",
    *(
        f"{header}:\n    steps += 1\n    if steps > 40:\n        break\n$S{_SHORT}"
        for header in _each("""
            for i in range($K + 4);; for i in range(9);; for i in $L;; for i in a;; for _, i in enumerate(b)
            for i, _ in zip(a, b);; for i in list(d);; for i in d.values();; for i in q;; for b in n
            while $B
        """)
    ),
]
