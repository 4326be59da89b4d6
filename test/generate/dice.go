package generate

import "math/rand/v2"

// Dice make a grammar's choices. A seed always gives the same ones.
type Dice struct{ *rand.Rand }

// NewDice returns the dice of a seed.
func NewDice(seed uint64) Dice { return Dice{rand.New(rand.NewPCG(seed, 0))} }

// OneOf returns one of the texts.
func (d Dice) OneOf(from ...string) string { return pick(d, from) }

func pick[T any](d interface{ IntN(int) int }, from []T) T { return from[d.IntN(len(from))] }

func (d Dice) chance(percent int) bool { return d.IntN(100) < percent }

// sometimes returns the text one time in n.
func (d Dice) sometimes(n int, text string) string {
	if d.IntN(n) == 0 {
		return text
	}
	return ""
}
