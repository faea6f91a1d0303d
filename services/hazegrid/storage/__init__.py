"""The object store, and the documents and history that services keep in it."""
