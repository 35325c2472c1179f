package cli

import (
	"flag"
	"fmt"
	"iter"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const manual = "../../docs/reference/commands.md"

var update = flag.Bool("update", false, "rewrite the reference in the manual")

func newRoot() *cobra.Command {
	root := &cobra.Command{Use: "warren"}
	AddCommands(root)
	return root
}

func leaves(cmd *cobra.Command) iter.Seq[*cobra.Command] {
	if !cmd.HasSubCommands() {
		return slices.Values([]*cobra.Command{cmd})
	}
	var all []*cobra.Command
	for _, child := range cmd.Commands() {
		all = slices.AppendSeq(all, leaves(child))
	}
	return slices.Values(all)
}

// flagList leaves out the flags that skip has.
func flagList(cmd *cobra.Command, skip *pflag.FlagSet) string {
	var list strings.Builder
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if shared := skip.Lookup(f.Name); shared != nil && shared.Usage == f.Usage && shared.DefValue == f.DefValue {
			return
		}
		value, usage := pflag.UnquoteUsage(f)
		name := strings.TrimSpace("--" + f.Name + " " + strings.ToUpper(value))
		if f.Shorthand != "" {
			name = "-" + f.Shorthand + ", " + name
		}
		if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, f.DefValue) {
			usage += " (default: " + f.DefValue + ")"
		}
		fmt.Fprintf(&list, "- `%s`: %s\n", name, usage)
	})
	return list.String()
}

func reference() string {
	root, shared := newRoot(), Command(Destructive(InVHost(&cobra.Command{})), nil)
	text := "These flags are the same wherever they apply:\n\n" + flagList(shared, new(pflag.FlagSet))
	for _, group := range root.Groups() {
		text += "\n### " + strings.TrimSuffix(group.Title, ":") + "\n"
		for _, top := range root.Commands() {
			for cmd := range leaves(top) {
				if top.GroupID == group.ID {
					text += fmt.Sprintf("\n`%s %s`: %s.\n", cmd.Parent().CommandPath(), cmd.Use, cmd.Short)
					if flags := flagList(cmd, shared.Flags()); flags != "" {
						text += "\n" + flags
					}
				}
			}
		}
	}
	return text
}

func TestTheManualListsEveryCommand(t *testing.T) {
	const heading = "## Reference\n\n"
	text, err := os.ReadFile(manual)
	check(t, err)
	prose, _, _ := strings.Cut(string(text), heading)
	if want := prose + heading + reference(); *update {
		check(t, os.WriteFile(manual, []byte(want), 0o644))
	} else if string(text) != want {
		t.Error("the reference is out of date: run 'go test ./internal/cli -run Manual -update'")
	}
}

var exampleCall = regexp.MustCompile("(?m)(?:^[$ ]*|\\| `?)warren ((?:'[^']*'|[^|<>`\n])+)")

func TestEveryExampleParses(t *testing.T) {
	text, err := os.ReadFile(manual)
	check(t, err)
	examples := string(text)
	for cmd := range leaves(newRoot()) {
		if !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		examples += "\n" + cmd.Example
	}
	for _, call := range exampleCall.FindAllStringSubmatch(examples, -1) {
		root := newRoot()
		root.InitDefaultCompletionCmd()
		cmd, args, err := root.Find(words(call[1]))
		if err == nil {
			err = cmd.ParseFlags(args)
		}
		if err == nil {
			err = cmd.ValidateArgs(cmd.Flags().Args())
		}
		if err != nil {
			t.Errorf("warren %s: %v", call[1], err)
		}
	}
}
