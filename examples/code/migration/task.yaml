task: Use new.log_event(text, level="info") in place of old.log(text), and fix the import.
code:
  test: python3 -m unittest
  each: shop/*.py
