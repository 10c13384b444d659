"""Stored files: schemas, migrations, archives and atomic writes."""
