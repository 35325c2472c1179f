package fsm

import (
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/command"
)

func TestASTOMPAckDoesNotPassAPublishThatWaits(t *testing.T) {
	s := newScript(t, command.MachineVersion)
	s.step("DeclareQueue on=2.1 Name=in\npublish on=2.1 key=in body=job\nSetLimit on=2.1 Name=/ Quota=max-publish-rate Value=1")
	s.step("Consume protocol=STOMP Queue=in Tag=t\nSelectTx on=1.2")
	s.step("publish on=1.2 key=in body=a,b,c,d\npublish on=1.2 exchange=missing\nack tag=1")
	if got := s.step("wait ms=10000\nCloseConnection\nlist"); !strings.Contains(got, "queue in [job]") {
		t.Errorf("got%s", got)
	}
}
