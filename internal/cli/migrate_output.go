package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"

	"github.com/warren-broker/warren/internal/cli/migrate"
	"github.com/warren-broker/warren/internal/cli/output"
)

func (c *Call) printPlan(p *migrate.Plan) error {
	if c.JSON {
		return output.JSON(c.Stdout, p)
	}
	var counts []string
	for _, list := range slices.Sorted(maps.Keys(p.Counts)) {
		counts = append(counts, fmt.Sprintf("%s %d", strings.ReplaceAll(list, "_", " "), p.Counts[list]))
	}
	fmt.Fprintln(c.Stdout, output.Line(fmt.Sprintf("From %s (RabbitMQ %s): %s.", p.From, p.Version, strings.Join(counts, ", "))))
	var rows [][]string
	var messages, bytes int64
	for _, q := range p.Queues {
		size := humanize.IBytes(uint64(q.Bytes))
		if q.Type == "stream" {
			size = "unknown" // RabbitMQ does not say
		}
		rows = append(rows, []string{q.VHost, q.Name, q.Type, cell(q.Messages), size})
		messages, bytes = messages+q.Messages, bytes+q.Bytes
	}
	rows = append(rows, []string{"total", "", "", cell(messages), humanize.IBytes(uint64(bytes))})
	if err := output.Table(c.Stdout, []string{"VHOST", "QUEUE", "TYPE", "MESSAGES", "SIZE"}, rows); err != nil {
		return err
	}
	c.printNotes("What differs", p.Differences)
	c.printNotes("What cannot move", p.Staying)
	c.printNotes("Blockers", p.Blockers)
	return nil
}

func (c *Call) printNotes(title string, lines []string) {
	if len(lines) > 0 {
		fmt.Fprintf(c.Stdout, "\n%s:\n", title)
	}
	for _, line := range lines {
		fmt.Fprintln(c.Stdout, "-", output.Line(line))
	}
}

func (c *Call) printMigration(s *migrate.Status) error {
	if c.JSON {
		return output.JSON(c.Stdout, s)
	}
	for _, vhost := range slices.Sorted(maps.Keys(s.Phases)) {
		fmt.Fprintf(c.Stdout, "The vhost %q is %s.\n", vhost, s.Phases[vhost])
	}
	if err := c.printQueueAccount(s.Queues, true); err != nil {
		return err
	}
	var clients []string
	for _, client := range s.Clients {
		clients = append(clients, fmt.Sprintf("%v, by %s in vhost %q", client, client.Protocol, client.VHost))
	}
	if len(clients) == 0 {
		fmt.Fprintln(c.Stdout, "\nNo client is connected to RabbitMQ.")
	}
	c.printNotes("Still connected to RabbitMQ", clients)
	return nil
}

func (c *Call) printAccount(queues []*migrate.QueueStatus, result string) error {
	if len(queues) == 0 && result == "" {
		return nil
	}
	if c.JSON {
		return output.JSON(c.Stdout, map[string]any{"queues": append([]*migrate.QueueStatus{}, queues...), "result": result})
	}
	if len(queues) > 0 {
		if err := c.printQueueAccount(queues, false); err != nil || result == "" {
			return err
		}
	}
	return c.Report("%s", result)
}

func (c *Call) printQueueAccount(queues []*migrate.QueueStatus, withConsumers bool) error {
	header := []string{"VHOST", "QUEUE", "AT RABBITMQ", "AT WARREN", "FETCHED", "RETURNED"}
	if withConsumers {
		header = append(header, "CONSUMERS AT RABBITMQ")
	}
	var rows [][]string
	var failures []string
	for _, q := range queues {
		row := []string{q.VHost, q.Name, cell(q.AtRabbit), cell(q.AtWarren), cell(q.Fetched), cell(q.Returned), strings.Join(q.Consumers, ", ")}
		rows = append(rows, row[:len(header)])
		if q.Error != "" {
			failures = append(failures, fmt.Sprintf("%q in vhost %q: %s", q.Name, q.VHost, q.Error))
		}
	}
	err := output.Table(c.Stdout, header, rows)
	c.printNotes("Failing links", failures)
	return err
}

// migrationProgress is a bar on a terminal. Its length is the most messages that were ever left.
type migrationProgress struct {
	call *Call
	bar  *progressbar.ProgressBar
}

func (p *migrationProgress) show(left int64) {
	if p.bar == nil && left > 0 && isTerminal(p.call.Stderr) {
		p.bar = progressbar.NewOptions64(left, progressbar.OptionSetWriter(p.call.Stderr), progressbar.OptionShowCount(), progressbar.OptionSetDescription("moving"))
	}
	if p.bar != nil {
		p.bar.ChangeMax64(max(p.bar.GetMax64(), left))
		_ = p.bar.Set64(p.bar.GetMax64() - left) // the move matters more than its picture
	}
}

func (p *migrationProgress) end() {
	if p.bar != nil {
		fmt.Fprintln(p.call.Stderr)
	}
}
