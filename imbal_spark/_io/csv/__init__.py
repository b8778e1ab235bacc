"""CSV as people save it: checked and parsed by Spark, and typed so that no value is altered."""
