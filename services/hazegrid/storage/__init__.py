"""The object store, and the documents and history that the services keep in it."""
