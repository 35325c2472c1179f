// Package report draws a run as one page that needs no other file.
//
// It may import history.
package report

import (
	_ "embed"
	"errors"
	"fmt"
	"html/template"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/warren-broker/warren/jepsen/history"
)

const (
	plotWidth  = 1000
	plotHeight = 200
	maxBuckets = 400
	minBucket  = 500 * time.Millisecond
	timeTicks  = 10
)

//go:embed page.html
var pageSource string

var pageTemplate = template.Must(template.New("page").Parse(pageSource))

// Page is the report of one run.
type Page struct {
	Verdict, Details string
	History          history.History
}

type plot struct {
	Title string
	Lines []line
	Ticks []tick
}

type line struct{ Name, Path string }

type tick struct {
	At    float64
	Label string
}

type band struct {
	X, Width   float64
	Recovery   bool
	Start, End time.Duration
	Name, Note string
}

// Save writes the page.
func (p Page) Save(path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	axis := newTimeAxis(p.History)
	return errors.Join(pageTemplate.Execute(file, map[string]any{
		"Verdict": p.Verdict, "Details": p.Details, "Bands": axis.bands(p.History), "Times": axis.ticks(),
		"Plots": []plot{axis.throughput(p.History), axis.latency(p.History)},
	}), file.Close())
}

type timeAxis struct{ length, bucket time.Duration }

func newTimeAxis(h history.History) timeAxis {
	length := time.Second
	if len(h) > 0 {
		length += h[len(h)-1].End
	}
	return timeAxis{length, max(minBucket, length/maxBuckets)}
}

func (a timeAxis) x(at time.Duration) float64 { return plotWidth * at.Seconds() / a.length.Seconds() }

func (a timeAxis) ticks() (ticks []tick) {
	step := (a.length / timeTicks).Truncate(time.Second) + time.Second
	for at := time.Duration(0); at < a.length; at += step {
		ticks = append(ticks, tick{a.x(at), at.String()})
	}
	return ticks
}

func (a timeAxis) bands(h history.History) (bands []band) {
	for _, op := range h {
		if op.Kind == history.Fault || op.Kind == history.Recover {
			bands = append(bands, band{
				X: a.x(op.Start), Width: a.x(op.End - op.Start), Recovery: op.Kind == history.Recover,
				Start: op.Start.Round(time.Millisecond), End: op.End.Round(time.Millisecond), Name: op.Name, Note: op.Note,
			})
		}
	}
	return bands
}

func (a timeAxis) buckets() int { return int(a.length/a.bucket) + 1 }

// rates returns how many operations were confirmed a second, in each bucket.
func (a timeAxis) rates(h history.History, kind history.Kind) []float64 {
	rates := make([]float64, a.buckets())
	for _, op := range h {
		rates[op.End/a.bucket] += float64(op.Confirms(kind)) / a.bucket.Seconds()
	}
	return rates
}

// durations returns how long the confirmed operations took, sorted, by the bucket in which they ended.
func (a timeAxis) durations(h history.History, kind history.Kind) [][]time.Duration {
	buckets := make([][]time.Duration, a.buckets())
	for _, op := range h {
		if op.Kind == kind && op.Outcome == history.OK {
			buckets[op.End/a.bucket] = append(buckets[op.End/a.bucket], op.End-op.Start)
		}
	}
	for _, bucket := range buckets {
		slices.Sort(bucket)
	}
	return buckets
}

// line leaves a gap where height, a share of the plot's, is not a number.
func (a timeAxis) line(name string, height func(bucket int) float64) line {
	var path strings.Builder
	pen := "M"
	for i := range a.buckets() {
		share := height(i)
		if math.IsNaN(share) {
			pen = "M"
			continue
		}
		fmt.Fprintf(&path, "%s%.1f %.1fh0", pen, a.x(a.bucket*time.Duration(i)+a.bucket/2), y(share))
		pen = "L"
	}
	return line{name, path.String()}
}

func y(share float64) float64 { return plotHeight * (1 - min(1, max(0, share))) }

func (a timeAxis) throughput(h history.History) plot {
	confirmed, delivered := a.rates(h, history.Publish), a.rates(h, history.Deliver)
	top := max(100, 100*math.Ceil(slices.Max(slices.Concat(confirmed, delivered))/100))
	p := plot{Title: "Messages a second", Lines: []line{
		a.line("confirmed", func(i int) float64 { return confirmed[i] / top }),
		a.line("delivered", func(i int) float64 { return delivered[i] / top }),
	}}
	for share := 0.0; share <= 1; share += 0.25 {
		p.Ticks = append(p.Ticks, tick{y(share), fmt.Sprint(share * top)})
	}
	return p
}

func (a timeAxis) latency(h history.History) plot {
	const lowest, highest = 100 * time.Microsecond, 100 * time.Second
	share := func(d time.Duration) float64 {
		return math.Log(float64(d)/float64(lowest)) / math.Log(float64(highest/lowest))
	}
	confirmed := a.durations(h, history.Publish)
	quantile := func(q float64) func(int) float64 {
		return func(i int) float64 {
			bucket := confirmed[i]
			if len(bucket) == 0 {
				return math.NaN()
			}
			return share(bucket[int(q*float64(len(bucket)-1))])
		}
	}
	p := plot{Title: "Time to a confirm or commit", Lines: []line{a.line("median", quantile(0.5)), a.line("longest", quantile(1))}}
	for d := lowest; d < highest; d *= 10 {
		p.Ticks = append(p.Ticks, tick{y(share(d)), d.String()})
	}
	return p
}
