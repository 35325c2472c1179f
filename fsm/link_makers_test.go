package fsm

import (
	"testing"

	"github.com/warren-broker/warren/internal/command"
)

func TestTheRiseDoubtsLinksOnlyWhereALimitedUserCouldSetThem(t *testing.T) {
	const full, limited = "Configure=.* Write=.* Read=^.*$", "Configure=.* Write=.* Read=^mine"
	for users, maker := range map[string]string{
		"PutUser Name=u Tags=policymaker\nPutPermission User=u VHost=/ " + limited:                                                           command.UnknownMaker,
		"PutUser Name=u Tags=policymaker\nPutPermission User=u VHost=/ " + full + "\nPutPermission User=u VHost=other " + limited:            command.UnknownMaker,
		"PutUser Name=u Tags=policymaker\nPutPermission User=u VHost=/ " + full + "\nPutTopicPermission User=u VHost=/ Exchange=x Read=^own": command.UnknownMaker,
		"PutUser Name=u Tags=policymaker\nPutPermission User=u VHost=/ " + full:                                                              "",
		"PutUser Name=u Tags=policymaker\nPutPermission User=u VHost=other " + limited:                                                       "",
		"PutUser Name=u Tags=policymaker,administrator\nPutPermission User=u VHost=/ " + limited:                                             "",
		"PutUser Name=u Tags=management\nPutPermission User=u VHost=/ " + limited:                                                            "",
	} {
		s := newScript(t, 1)
		s.step("PutVHost Name=other\nPutParameter VHost=/ Component=shovel Name=old\n" + users)
		s.step("upgrade\nPutParameter VHost=/ Component=shovel Name=recent")
		if all := s.View().Parameters("/"); all[0].Maker != maker || all[1].Maker != "" {
			t.Errorf("after\n%s\nthe parameters are %+v", users, all)
		}
	}
}
