package cli

import "github.com/spf13/cobra"

// AddCommands adds this package's commands to the root.
func AddCommands(root *cobra.Command) {
	allowEarlyJSON(root)
	addSection(root, "Topology", listCommand(), declareCommand(), setArgumentsCommand(), bindCommand(), unbindCommand(), deleteCommand(), exportCommand(), importCommand())
	addSection(root, "Messages", publishCommand(), consumeCommand(), browseCommand(), explainCommand(), redriveCommand(), purgeCommand(), mqttCommand(), benchCommand())
	addSection(root, "Access and policies", userCommand(), permissionCommand(), vhostCommand(), policyCommand(), loginCheckCommand())
	addSection(root, "Troubleshooting", doctorCommand(), queueCommand(), traceCommand(), auditCommand(), closeCommand())
	addSection(root, "Other sites", linkCommand(), shovelCommand(), migrateCommand())
	addSection(root, "Cluster", clusterCommand(), backupCommand(), restoreQueueCommand(), restoreVHostCommand())
}

// addSection puts commands under one heading of the help.
func addSection(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}
