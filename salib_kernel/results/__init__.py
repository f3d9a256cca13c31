"""The labeled result: its schema, cautions, provenance, rankings and saved formats."""
