"""Compare where the rows are: in database servers, or in Spark."""
