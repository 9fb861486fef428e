domain: crossword:Crossword
options:
  clues:    # at: the row and the column of the first letter
    1 across: {at: [1, 1], clue: Lemon mixed up for a fruit (5), anagram: lemon}
    1 down: {at: [1, 1], clue: Team broken up for food from an animal (4), anagram: team}
    2 down: {at: [1, 5], clue: Sent out for a bird's home (4), anagram: sent}
