# Pauses before it ships. Go on with: tachava resume ID --approve
steps:
  - Look up the free stock of M8
  - do: Put 12 of M8 on hold
    check: free_stock("M8") <= 988
  - Ship that hold
tools:
  python: ["stock_tools:TOOLS"]
  policy:
    free_stock: {effect: read}
    reserve: {effect: reversible, undo: "release(hold_id=result['id'])", require: count <= 100}
    ship: {effect: irreversible, approve: true, ensure: "result['status'] == 'sent'"}
