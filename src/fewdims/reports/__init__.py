"""What a method found, described once and shown in the terminal, on a page and in a workbook.

`findings` holds the description. Each method has one module here that fills it in.
"""
