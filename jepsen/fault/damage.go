package fault

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/warren-broker/warren/jepsen/lab"
)

// harm changes a file whose content, without its unused end, is used.
type harm func(random *rand.Rand, used, whole []byte) (changed []byte)

func flipBit(random *rand.Rand, used, whole []byte) []byte {
	whole[random.IntN(len(used))] ^= 1 << random.IntN(8)
	return whole
}

func truncate(random *rand.Rand, used, _ []byte) []byte { return used[:random.IntN(len(used))] }

// damage restarts a minority on harmed files. It heals as an operator would, by a wipe, even
// if the node has not noticed: damage that lay hidden could add up to a majority over the rounds.
func damage(do harm) func(Target) (Injury, error) {
	return func(t Target) (Injury, error) {
		var harmed []string
		injury, err := afflict(t.minority(), "in", func(n *lab.Node) (func() error, error) {
			n.Stop()
			revoke := n.Excuse()
			names, err := harmFiles(t.Rand, n.Files(), do)
			harmed = append(harmed, names...)
			return func() error {
				n.Stop()
				revoke()
				return errors.Join(n.Wipe(), n.Resume())
			}, errors.Join(err, n.Sync(), n.Resume())
		})
		injury.Note += fmt.Sprintf(" %v", harmed)
		return injury, err
	}
}

func harmFiles(random *rand.Rand, paths []string, do harm) (names []string, err error) {
	random.Shuffle(len(paths), func(i, j int) { paths[i], paths[j] = paths[j], paths[i] })
	for _, path := range paths[:min(len(paths), 1+random.IntN(3))] {
		whole, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		if used := bytes.TrimRight(whole, "\x00"); len(used) > 0 {
			if err := os.WriteFile(path, do(random, used, whole), 0o600); err != nil {
				return nil, err
			}
			names = append(names, filepath.Base(path))
		}
	}
	return names, nil
}

func wipe(t Target) (Injury, error) {
	return afflict(t.minority(), "start empty", func(n *lab.Node) (func() error, error) {
		n.Stop()
		return infallible(func() {}), errors.Join(n.Wipe(), n.Resume())
	})
}
