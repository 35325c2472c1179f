package cli

import "github.com/spf13/cobra"

func policyCommand() *cobra.Command {
	return plural("policies", Group("policy", "List, set and delete policies",
		policyListing.command("policy", "list"), setPolicyCommand(), deletePolicyCommand()))
}

// policyFlag adds --operator, and gives the policy that the first argument names.
func policyFlag(cmd *cobra.Command) func(*Call) object {
	operator := cmd.Flags().Bool("operator", false, "an operator policy, which caps what other policies and clients ask for")
	return func(c *Call) object {
		if *operator {
			return c.object("operator-policies", "operator policy", c.Args[0])
		}
		return c.object("policies", "policy", c.Args[0])
	}
}

func setPolicyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set POLICY PATTERN NAME=VALUE...",
		Short: "Add or replace a policy",
		Long: `Add or replace a policy for the queues and exchanges whose names match a regular expression.
Policies do not add up: of those that match a name, only the one with the highest priority applies.

` + valuesHelp,
		Example: `  warren policy set limits '^orders\.' max-length=100000 overflow=reject-publish --apply-to queues
  warren policy set retry '^jobs$' delayed-retry-type=all delayed-retry-min=1000 delivery-limit=4 dead-letter-exchange=failed
  warren policy set expiry '.*' '{"message-ttl": 60000}' --priority 1`,
		Args:              asInUse,
		ValidArgsFunction: Positions(NamesInVHost("policies")),
	}
	applyTo := cmd.Flags().String("apply-to", "", "`kind`: all, exchanges, queues, classic_queues, quorum_queues or streams (default: all)")
	priority := cmd.Flags().Int("priority", 0, "of the policies that match, the highest applies")
	completeFlag(cmd, "apply-to", choices("all", "exchanges", "queues", "classic_queues", "quorum_queues", "streams"))
	policy, dryRun := policyFlag(cmd), dryRunFlag(cmd)
	return Command(InVHost(cmd), func(c *Call) error {
		definition := table{}
		for _, pair := range c.Args[2:] {
			if err := definition.Set(pair); err != nil {
				return Usage(err)
			}
		}
		body := map[string]any{"pattern": c.Args[1], "definition": definition, "priority": priority}
		if *applyTo != "" {
			body["apply-to"] = applyTo
		}
		if *dryRun {
			return c.printForecast(policy(c).at("/dry-run"), body)
		}
		if err := c.put("set", policy(c), body); err != nil {
			return err
		}
		c.warnOfMissingExchanges(definition, "dead-letter-exchange", "alternate-exchange")
		return nil
	})
}

func deletePolicyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "delete POLICY",
		Short:             "Delete a policy",
		Example:           `  warren policy delete limits`,
		Args:              asInUse,
		ValidArgsFunction: Positions(NamesInVHost("policies")),
	}
	policy, dryRun := policyFlag(cmd), dryRunFlag(cmd)
	return Command(Destructive(InVHost(cmd)), func(c *Call) error {
		if *dryRun {
			return c.printForecast(policy(c).at("/deletion/dry-run"), nil)
		}
		return c.remove(policy(c), "")
	})
}
