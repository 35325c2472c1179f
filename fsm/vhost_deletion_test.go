package fsm

import (
	"testing"

	"github.com/warren-broker/warren/internal/command"
)

func TestAVHostIsNotFoundOnceItsDeletionHasBegun(t *testing.T) {
	w := newTenants(t, 1)
	w.connect()
	w.declareWide()
	w.add(command.CloseConnection{})
	w.finish()
	var b command.Buffer
	b.Add(0, command.DeleteVHost{Name: "/"})
	w.commit(w.batch(w.epoch, w.connections+1, &b))
	w.require("vhosts are being deleted", w.deleting.len(), 1)
	w.agree()
	for _, view := range []command.View{w.View(), w.second.View()} {
		if _, found := view.VHost("/"); found {
			t.Error("the vhost is found")
		}
		w.require("vhosts are listed", len(view.VHosts()), 1)
	}
}
