"""Results for other systems: a flat table, OpenLineage events, and tags for a catalog."""
