"""From a file to a typed table, by one route for files in memory and files that are streamed.

A `block.Reader` gives a file's cells a block at a time: ``delimited`` for text, ``workbooks`` for sheets, and
``records`` for formats that type their own columns. `table.Table` counts what each column holds
(``profile``), decides its type from those counts (``column_types``), and leaves out ``totals``. Counts do not
depend on the order of the rows or on where blocks end, and so neither does the result.
"""
