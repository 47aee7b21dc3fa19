"""Words that say nothing of a text's subject. The lists are short on purpose: grammar, not content."""

# Words are cut at apostrophes, so the halves of "isn't" and "we've" stand here.
_ENGLISH = """
about above across after again against ago all almost along already also although always am among an and
another any anyone anything are aren around as at be because been before being below between both but by
can cannot could couldn did didn do does doesn doing don done down during each either else enough etc even
ever every few for from further get gets getting got had hadn has hasn have haven having he her here hers
herself him himself his how however if in into is isn it its itself just least less let like ll many may
maybe me might more most much must my myself neither never no nor not nothing now of off often on once one
only onto or other others our ours ourselves out over own per perhaps quite rather re really said same say
says shall she should shouldn since so some someone something still such than that the their theirs them
themselves then there therefore these they this those though through thus to too toward towards under unless
until up upon us ve very via was wasn we well were weren what whatever when where whether which while who
whom whose why will with within without would wouldn yes yet you your yours yourself yourselves
"""

# Numbers are left out, which strands the units in the last line.
_CHINESE = """
的 地 得 了 着 过 之 所 吗 呢 吧 啊 呀 嘛 哦 啦 么 等 等等
我 你 您 他 她 它 我们 你们 他们 她们 它们 咱们 自己 大家 其 其中 其他 其它
这 那 此 该 各 每 某 这个 那个 这些 那些 这样 那样 这种 那种 这里 那里 这么 那么 这是
谁 哪 哪个 哪些 哪里 什么 怎么 怎样 如何 为何 为什么
是 有 没 没有 不 不是 就是 还是 也是 会 能 可 可以 可能 要 应该 将 已 已经 正在 曾 进行
在 于 从 向 对 把 被 给 让 为 以 由 到 比 按 对于 关于 由于 为了 通过 根据 作为
和 与 及 或 跟 同 而 并 但 且 则 以及 或者 并且 而且 但是 可是 然而 不过 因 因为 所以 因此 如果 虽然 然后
也 都 就 还 又 再 才 只 很 更 最 太 却 仍 非常 只是 只有 还有
一 个 些 一个 一些 一种 一样 一下 上 下 中 里 内 后 前 时 来 去 说
年 月 日 万 亿
"""

ENGLISH, CHINESE = frozenset(_ENGLISH.split()), frozenset(_CHINESE.split())
STOP_WORDS = ENGLISH | CHINESE
