# A story in a fixed form. Each step is a part, whose own check reads that part alone.
domain: writing
task: A very short story about a lighthouse keeper named Mara, who finds a message in a bottle.
steps:
  - do: The setting, in two sentences. Begin with the word "Once".
    check: text.startswith("Once") and len(text.split()) <= 60
  - do: The find, in two sentences. Give the message in quotation marks.
    check: len(re.findall('["“”]', text)) >= 2 and len(text.split()) <= 60
  - do: The ending, as one question.
    check: text.endswith("?") and len(text.split()) <= 40
options:
  checks:    # these read the whole story
    - text.count("Mara") >= 2
    - '"bottle" in text'
