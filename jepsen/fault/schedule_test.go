package fault

import (
	"fmt"
	"testing"
)

func describe(seed uint64) (text string) {
	schedule := NewSchedule(seed, All)
	for range 50 {
		for _, step := range schedule.Next() {
			text += fmt.Sprintln(step.Name, step.From, step.Until, step.Seed)
		}
	}
	return text
}

func TestSeedRepeatsTheSchedule(t *testing.T) {
	if first, again, other := describe(1), describe(1), describe(2); first != again || first == other {
		t.Errorf("the same seed repeats it: %t; another seed does too: %t", first == again, first == other)
	}
}

func TestEachFaultLeadsARoundBeforeAnyDoesTwice(t *testing.T) {
	schedule, led := NewSchedule(1, All), map[string]bool{}
	for range All {
		led[schedule.Next()[0].Name] = true
	}
	if len(led) != len(All) {
		t.Errorf("only these led a round: %v", led)
	}
}

func TestRoundHasOneFaultOfALayer(t *testing.T) {
	schedule := NewSchedule(1, All)
	for range 1000 {
		taken := map[Layer]string{}
		for _, step := range schedule.Next() {
			if other, twice := taken[step.Layer]; twice {
				t.Fatalf("%s and %s share a round", other, step.Name)
			}
			taken[step.Layer] = step.Name
		}
	}
}
