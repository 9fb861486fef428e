# Pauses before it ships. Go on with: tachava resume ID --approve
steps:
  - See how many bolts are free, and call that before
  - do: Put 12 bolts on hold
    check: free_stock("bolts") == before - 12
  - Ship that hold
tools:
  python: ["stock_tools:TOOLS"]
  policy:
    free_stock: {effect: read}
    reserve: {effect: reversible, undo: "release(hold_id=result['id'])", require: count <= 100}
    ship: {effect: irreversible, approve: true, ensure: "result['status'] == 'sent'"}
