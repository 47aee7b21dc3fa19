"""From a file to a typed table, by one route for files in memory and files that are streamed.

A `block.Reader` gives a file's cells a block at a time: ``delimited`` for text and sheets, and ``records``
for formats that type their own columns. `table.Table` counts what each column holds (``profile``), decides
its type from those counts (``column_types``), and leaves out ``totals``; ``roles`` then says what each column
is for. Counts depend neither on the order of the rows nor on where blocks end, and so nor does the result.
"""
