package api

import (
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/manage/api/listing"
)

// dropFields count the messages that an object has dropped, by reason.
func dropFields[T any](of func(*T) *command.Drops) (fields listing.Fields[T]) {
	for reason := range command.DropReasons {
		fields = append(fields, field("dropped."+reason.String(), func(object *T) any { return int64(of(object)[reason]) }))
	}
	return fields
}
