package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/warren-broker/warren/internal/cli/client"
)

func permissionCommand() *cobra.Command {
	return plural("permissions", Group("permission", "Say what users may do in a vhost",
		permissionListing.command("permission", "list"),
		ofUser(&cobra.Command{
			Use:   "set USER CONFIGURE WRITE READ",
			Short: "Give a user access to a vhost",
			Long:  "Give a user access to a vhost. Each right is a regular expression for names of queues and exchanges; '' allows none.",
			Example: `  warren permission set ann '.*' '.*' '.*' --vhost shop
  warren permission set reports '' '' '^reports\.'`,
		}, func(c *Call) error {
			return c.put("set the", c.permissions(), map[string]string{"configure": c.Args[1], "write": c.Args[2], "read": c.Args[3]})
		}),
		Destructive(ofUser(&cobra.Command{
			Use:     "delete USER",
			Short:   "Take away a user's access to a vhost",
			Example: `  warren permission delete ann --vhost shop`,
		}, func(c *Call) error { return c.remove(c.permissions(), "") })),
		ofUser(&cobra.Command{
			Use:     "set-topic USER TOPIC-EXCHANGE WRITE READ",
			Short:   "Limit the routing keys that a user may publish and bind with",
			Example: `  warren permission set-topic ann events '^order\.' '.*'`,
		}, func(c *Call) error {
			return c.put("set the", c.topicPermissions(), map[string]string{"exchange": c.Args[1], "write": c.Args[2], "read": c.Args[3]})
		}),
		Destructive(ofUser(&cobra.Command{
			Use:     "delete-topic USER TOPIC-EXCHANGE",
			Short:   "Lift a user's limit on routing keys",
			Example: `  warren permission delete-topic ann events`,
		}, func(c *Call) error { return c.remove(c.topicPermissions().at("/"+client.Path(c.Args[1])), "") })),
	))
}

func ofUser(cmd *cobra.Command, run func(*Call) error) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = asInUse, Positions(Names("users"))
	return Command(InVHost(cmd), run)
}

func (c *Call) permissions() object { return c.object("permissions", "permissions of user", c.Args[0]) }

func (c *Call) topicPermissions() object {
	return c.object("topic-permissions", fmt.Sprintf("permissions on exchange %q of user", c.Args[1]), c.Args[0])
}
