"""From a file to a typed table. ``load`` runs the steps, each of which has a file of its own.

1. ``delimited`` or ``workbooks`` gives rows of text (``records`` gives columns, and goes on to 4).
2. ``layout`` finds the header and the first row of data, with ``runs`` for headers made of numbers.
3. ``body`` gathers the rows into columns, unless ``clean`` can read them faster.
4. ``columns`` types each column, by what ``cells`` makes of one cell.
5. ``rows`` leaves out empty rows and totals.
"""
