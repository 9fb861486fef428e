steps: [Add 250, {do: Divide by 4, critical: true}]
goal: value == 62.5
state: {value: 0}
