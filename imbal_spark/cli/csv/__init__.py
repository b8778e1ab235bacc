"""CSV as people save it: parsed strictly on the executors, and typed so that no value is altered."""
