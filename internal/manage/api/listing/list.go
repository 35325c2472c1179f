package listing

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"iter"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/pattern"
)

const (
	defaultPageSize = 100
	maxPageSize     = 500
	maxFilterBytes  = 4096
)

// Error is a query that cannot be answered, in the two words of an API error.
type Error struct{ Name, Reason string }

func (e *Error) Error() string { return e.Reason }

// Uncounted is the count of a list that must be walked to learn its length.
const Uncounted = -1

// Write writes a list as the query asks. An *Error comes before any output.
// Only the objects that are written get encoded, and a page keeps no more in
// memory than twice the objects up to its end. With a count, a page that is
// neither sorted nor filtered reads no further than that.
func (fields Fields[T]) Write(w io.Writer, query url.Values, count int, objects iter.Seq[T]) error {
	shape, err := fields.shape(query)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(w, 32<<10)
	if query.Get("page") == "" {
		shape.writeAll(out, fields.sorted(query, objects, math.MaxInt/2))
		return out.Flush()
	}
	p, err := parsePage(query)
	if err != nil {
		return err
	}
	var items []T
	if count != Uncounted && p.matches == nil && query.Get("sort") == "" && query.Get("sort_reverse") != "true" {
		items = countedPage(&p, count, objects)
	} else {
		items = fields.page(query, &p, objects)
	}
	pages := (p.filtered + p.size - 1) / p.size
	if p.number > max(pages, 1) {
		return &Error{"bad_request", "page_out_of_range"}
	}
	_, _ = fmt.Fprintf(out, `{"filtered_count":%d,"item_count":%d,"page":%d,"page_count":%d,"page_size":%d,"total_count":%d,"items":`,
		p.filtered, len(items), p.number, pages, p.size, p.total)
	shape.writeAll(out, slices.Values(items))
	_ = out.WriteByte('}')
	return out.Flush()
}

// writeAll leaves errors to the writer's Flush.
func (s *shape[T]) writeAll(out *bufio.Writer, objects iter.Seq[T]) {
	_ = out.WriteByte('[')
	var encoded []byte
	for object := range objects {
		encoded = s.append(encoded, &object)
		if _, err := out.Write(encoded); err != nil {
			return
		}
		encoded = append(encoded[:0], ',')
	}
	_ = out.WriteByte(']')
}

type page struct {
	number, size    int
	matches         func(name string) bool // nil: all
	total, filtered int
}

func parsePage(query url.Values) (page, error) {
	number, numberErr := strconv.ParseInt(query.Get("page"), 10, 32)
	size, sizeErr := strconv.Atoi(cmp.Or(query.Get("page_size"), strconv.Itoa(defaultPageSize)))
	if numberErr != nil || sizeErr != nil || number < 1 || size < 1 || size > maxPageSize {
		return page{}, &Error{"invalid_pagination_parameters", fmt.Sprintf("page must be 1 or more, and page_size from 1 to %d", maxPageSize)}
	}
	p := page{number: int(number), size: size}
	switch filter := query.Get("name"); {
	case filter == "":
	case len(filter) > maxFilterBytes:
		return p, &Error{"bad_request", fmt.Sprintf("the name filter is longer than %d bytes", maxFilterBytes)}
	case query.Get("use_regex") == "true":
		matcher, err := pattern.Compile("(?i)" + filter)
		if err != nil {
			return p, &Error{"bad_request", "name: " + err.Error()}
		}
		p.matches = matcher.MatchString
	default:
		filter = strings.ToLower(filter)
		p.matches = func(name string) bool { return strings.Contains(strings.ToLower(name), filter) }
	}
	return p, nil
}

// countedPage trusts the count only as far as the objects bear it out, since they change meanwhile.
func countedPage[T any](p *page, count int, objects iter.Seq[T]) (items []T) {
	for object := range objects {
		p.total++
		if p.total > p.number*p.size {
			p.total = max(p.total, count)
			break
		}
		if p.total > (p.number-1)*p.size {
			items = append(items, object)
		}
	}
	p.filtered = p.total
	return items
}

// page counts all objects into p, and returns those of the page.
func (fields Fields[T]) page(query url.Values, p *page, objects iter.Seq[T]) (items []T) {
	names := fields.names()
	if query.Get("search") == "true" {
		names = slices.Concat(names, fields.pick("user"), fields.pick("user_provided_name"), fields.pick("connection_details.user_provided_name"))
	}
	matching := func(yield func(T) bool) {
		var object T
		for object = range objects {
			p.total++
			if p.matches != nil && !slices.ContainsFunc(names, func(name Field[T]) bool { return p.matches(keyOf(name.Get(&object)).text) }) {
				continue
			}
			p.filtered++
			if !yield(object) {
				return
			}
		}
	}
	position := 0
	for object := range fields.sorted(query, matching, p.number*p.size) {
		if position/p.size == p.number-1 {
			items = append(items, object)
		}
		position++
	}
	return items
}

// names are what a filter looks at: the name, or for objects without one, those of what they join.
func (fields Fields[T]) names() Fields[T] {
	if name := fields.pick("name"); name != nil {
		return name
	}
	return slices.DeleteFunc(slices.Clone(fields), func(f Field[T]) bool {
		return !slices.Contains([]string{"source", "destination", "routing_key", "consumer_tag", "queue.name", "user"}, f.Path)
	})
}

func (fields Fields[T]) getter(path string) func(*T) any {
	if picked := fields.pick(path); len(picked) == 1 {
		return picked[0].Get
	}
	return nil
}

type sortKey struct {
	text     string
	number   float64
	position int
}

func keyOf(value any) sortKey {
	switch value := value.(type) {
	case string:
		return sortKey{text: value}
	case bool:
		return sortKey{text: strconv.FormatBool(value)}
	case int:
		return sortKey{number: float64(value)}
	case int64:
		return sortKey{number: float64(value)}
	case float64:
		return sortKey{number: value}
	case amqp.Value:
		if n, ok := value.Int(); ok {
			return sortKey{number: float64(n)}
		}
		return sortKey{text: value.String()}
	default:
		return sortKey{}
	}
}

// sorted orders the objects as the query asks, and equal ones as they came. It may drop those after the first keep.
func (fields Fields[T]) sorted(query url.Values, objects iter.Seq[T], keep int) iter.Seq[T] {
	get, direction := fields.getter(query.Get("sort")), 1
	if query.Get("sort_reverse") == "true" {
		direction = -1
	} else if get == nil {
		return objects
	}
	type entry struct {
		sortKey
		object *T
	}
	compare := func(a, b entry) int {
		return cmp.Or(direction*cmp.Or(cmp.Compare(a.number, b.number), strings.Compare(a.text, b.text)), a.position-b.position)
	}
	var entries []entry
	var object T // one for all, because only those that may be kept are worth a copy
	position, trimmed := 0, false
	for object = range objects {
		e := entry{sortKey: sortKey{number: float64(position)}}
		if get != nil {
			e.sortKey = keyOf(get(&object))
		}
		e.position, position = position, position+1
		if trimmed && compare(e, entries[keep-1]) > 0 {
			continue
		}
		e.object = new(object)
		entries = append(entries, e)
		if len(entries) == 2*keep {
			slices.SortFunc(entries, compare)
			entries, trimmed = entries[:keep], true
		}
	}
	slices.SortFunc(entries, compare)
	return func(yield func(T) bool) {
		for _, e := range entries {
			if !yield(*e.object) {
				return
			}
		}
	}
}
