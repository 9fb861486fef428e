; A ferry carries one car at a time between banks.
(define (domain ferry)
  (:requirements :strips :typing)
  (:types car bank)
  (:predicates (ferry-at ?b - bank) (at ?c - car ?b - bank) (aboard ?c - car) (empty))
  (:action sail
    :parameters (?from ?to - bank)
    :precondition (ferry-at ?from)
    :effect (and (not (ferry-at ?from)) (ferry-at ?to)))
  (:action board
    :parameters (?c - car ?b - bank)
    :precondition (and (at ?c ?b) (ferry-at ?b) (empty))
    :effect (and (aboard ?c) (not (at ?c ?b)) (not (empty))))
  (:action land
    :parameters (?c - car ?b - bank)
    :precondition (and (aboard ?c) (ferry-at ?b))
    :effect (and (at ?c ?b) (empty) (not (aboard ?c)))))
