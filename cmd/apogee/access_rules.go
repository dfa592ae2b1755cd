package main

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/apogee-mq/apogee/messages/auth"
	"github.com/apogee-mq/apogee/messages/remoting"
)

func newACLCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "acl",
		Short: "Say what each user may do",
		Long: `Say what each Normal user may do, on every master or on the broker of -b.

A resource is Topic:NAME, Group:NAME or Cluster:NAME, where the name may end in *, or * alone.
Actions are Pub, Sub, Create, Update, Delete, Get, List and All. A user has one rule for each
resource, so a new one replaces it. The most exact rule that matches decides; without one, the
answer is no. Rules count only with authorizationEnabled=true.`,
		Example: `  apogee acl grant shop Pub Topic:orders
  apogee acl grant billing Sub Topic:orders Group:billing
  apogee acl list`,
	}
	holders := accountHolders{addTargetFlags(cmd)}
	cmd.AddCommand(newACLListCommand(holders), newRevokeCommand(holders),
		newRuleCommand(holders, auth.DecisionAllow, "Granted", &cobra.Command{
			Use: "grant USER ACTION,... RESOURCE...", Short: "Allow a user actions on resources",
			Example: "  apogee acl grant shop Pub,Get 'Topic:orders*' --from 192.0.2.0/24",
		}),
		newRuleCommand(holders, auth.DecisionDeny, "Denied", &cobra.Command{
			Use: "deny USER ACTION,... RESOURCE...", Short: "Make an exception to a wider grant",
			Example: "  apogee acl deny shop All Topic:orders-audit",
		}))
	return cmd
}

func newACLListCommand(holders accountHolders) *cobra.Command {
	return accountListing[auth.ACLInfo]{
		holders: holders, heading: "USER\tDECISION\tACTIONS\tRESOURCE\tFROM\tPOLICY",
		fetch: func(ctx context.Context, address string, args []string) ([]auth.ACLInfo, error) {
			request := remoting.Command{Code: remoting.ListACLs}
			if len(args) == 0 {
				return fetchList[auth.ACLInfo](ctx, holders.target, address, request)
			}
			subject := auth.SubjectPrefix + args[0]
			request.Fields = map[string]string{"subjectFilter": subject} // which also matches longer names
			acls, err := fetchList[auth.ACLInfo](ctx, holders.target, address, request)
			return slices.DeleteFunc(acls, func(acl auth.ACLInfo) bool { return acl.Subject != subject }), err
		},
		rows: func(acl auth.ACLInfo) (rows [][]string) {
			for _, policy := range acl.Policies {
				for _, rule := range policy.Entries {
					rows = append(rows, []string{
						strings.TrimPrefix(acl.Subject, auth.SubjectPrefix), rule.Decision, strings.Join(rule.Actions, ","), rule.Resource,
						cmp.Or(strings.Join(rule.Sources, ","), "anywhere"), policy.Type,
					})
				}
			}
			return rows
		},
	}.addTo(&cobra.Command{
		Use: "list [USER]", Short: "List the rules, in the order in which they are tried", Example: "  apogee acl list shop", Args: cobra.MaximumNArgs(1),
	})
}

func addPolicyFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("policy", auth.PolicyCustom, "Custom, or Default, whose rules count only where no Custom one matches")
}

func newRuleCommand(holders accountHolders, decision, done string, cmd *cobra.Command) *cobra.Command {
	sources, policyType := cmd.Flags().StringSlice("from", nil, "Only from these `addresses` or ranges"), addPolicyFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) < 3 {
			return errors.New("give a user, actions and at least one resource, as in: " + strings.TrimSpace(cmd.Example))
		}
		policy := auth.PolicyInfo{Type: *policyType}
		for _, resource := range args[2:] {
			policy.Entries = append(policy.Entries, auth.RuleInfo{Resource: resource, Actions: strings.Split(args[1], ","), Sources: *sources, Decision: decision})
		}
		acl := auth.ACLInfo{Subject: auth.SubjectPrefix + args[0], Policies: []auth.PolicyInfo{policy}}
		if _, err := acl.Rules(); err != nil { // RocketMQ would skip a word that it does not know
			return err
		}
		return holders.change(cmd, withJSON(remoting.UpdateACL, "subject", acl.Subject, acl),
			done+" "+args[1]+" on "+strings.Join(args[2:], " and ")+" to "+args[0])
	}
	return cmd
}

func newRevokeCommand(holders accountHolders) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "revoke USER [RESOURCE]",
		Short:   "Delete a user's rule for a resource, or all of its rules",
		Example: "  apogee acl revoke shop Topic:orders",
		Args:    cobra.RangeArgs(1, 2),
	}
	policyType, confirm := addPolicyFlag(cmd), addConfirmation(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		what, fields := "all rules of "+args[0], map[string]string{"subject": auth.SubjectPrefix + args[0]}
		if len(args) > 1 {
			if _, err := auth.ParsePattern(args[1]); err != nil { // a broker takes an empty one for all
				return err
			}
			what, fields["resource"], fields["policyType"] = "the rule of "+args[0]+" for "+args[1], args[1], *policyType
		}
		if err := confirm("Delete " + what + "?"); err != nil {
			return err
		}
		return holders.change(cmd, remoting.Command{Code: remoting.DeleteACL, Fields: fields}, "Deleted "+what)
	}
	return cmd
}
