"""Tables, lists and the folders of corpora as rows."""
