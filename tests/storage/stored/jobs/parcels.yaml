steps: ["Call `label = pack(item='lamp')`", "Call `sent = post(label=label)`"]
tools:
  python: ["stored_tools:TOOLS"]
  policy: {post: {approve: true}}
