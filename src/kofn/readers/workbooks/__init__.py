"""The reader of Excel and ODS workbooks."""
