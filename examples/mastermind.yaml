domain: mastermind:Mastermind
options: {seed: 7}
