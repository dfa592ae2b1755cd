package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/apogee-mq/apogee/messages/auth"
	"github.com/apogee-mq/apogee/messages/remoting"
)

func newUserCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "user",
		Short: "List, create, change and delete users",
		Long: `List, create, change and delete users, on every master or on the broker of -b.

A new password is typed when asked, or comes as the first line of standard input.`,
		Example: `  apogee user create billing --user admin
  apogee user list --user admin`,
	}
	holders := accountHolders{addTargetFlags(cmd)}
	cmd.AddCommand(newUserListCommand(holders), newUserCreateCommand(holders), newUserPasswordCommand(holders),
		newUserUpdateCommand(holders), newUserDeleteCommand(holders))
	return cmd
}

func oneUser(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("give the name of one user, not %d arguments; `apogee user list` shows them", len(args))
	}
	return nil
}

func newUserListCommand(holders accountHolders) *cobra.Command {
	return accountListing[auth.UserInfo]{
		holders: holders, heading: "USER\tTYPE\tSTATUS",
		fetch: func(ctx context.Context, address string, _ []string) ([]auth.UserInfo, error) {
			users, err := fetchList[auth.UserInfo](ctx, holders.target, address, remoting.Command{Code: remoting.ListUsers})
			for i := range users {
				users[i].Password = "" // RocketMQ sends it
			}
			return users, err
		},
		rows: func(user auth.UserInfo) [][]string { return [][]string{{user.Name, user.Type, user.Status}} },
	}.addTo(&cobra.Command{Use: "list", Short: "List the users", Example: "  apogee user list --json", Args: cobra.NoArgs})
}

func newUserCreateCommand(holders accountHolders) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Create a user",
		Example: `  apogee user create shop
  apogee user create operator --type Super < password.txt`,
		Args: oneUser,
	}
	userType := cmd.Flags().String("type", auth.TypeNormal, "Normal, which may do what its rules allow, or Super, which may do anything")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return holders.setPassword(cmd, remoting.CreateUser, auth.UserInfo{Name: args[0], Type: *userType}, "Created user "+args[0])
	}
	return cmd
}

func newUserPasswordCommand(holders accountHolders) *cobra.Command {
	return &cobra.Command{
		Use:     "password NAME",
		Short:   "Change a user's password",
		Example: "  apogee user password shop",
		Args:    oneUser,
		RunE: func(cmd *cobra.Command, args []string) error {
			return holders.setPassword(cmd, remoting.UpdateUser, auth.UserInfo{Name: args[0]}, "Changed the password of "+args[0])
		},
	}
}

func (h accountHolders) setPassword(cmd *cobra.Command, code int32, user auth.UserInfo, done string) (err error) {
	if _, err := h.dialer(); err != nil { // so that the caller's own password is asked for first
		return err
	}
	in, prompts := cmd.InOrStdin(), cmd.ErrOrStderr()
	if user.Password, err = readSecret(in, prompts, "New password of "+printable(user.Name)); err != nil {
		return err
	}
	if isTerminal(in) {
		if again, err := readSecret(in, prompts, "The same again"); err != nil || again != user.Password {
			return errors.Join(err, errors.New("the passwords differ; nothing was changed"))
		}
	}
	if err := (auth.Credentials{User: user.Name, Password: user.Password}).Check(); err != nil {
		return err
	}
	return h.change(cmd, withJSON(code, "username", user.Name, user), done)
}

func newUserUpdateCommand(holders accountHolders) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "update NAME",
		Short: "Change a user's type, or disable or enable it",
		Example: `  apogee user update shop --status disable
  apogee user update operator --type Normal`,
		Args: oneUser,
	}
	var user auth.UserInfo
	cmd.Flags().StringVar(&user.Type, "type", "", "Normal or Super")
	cmd.Flags().StringVar(&user.Status, "status", "", "enable or disable")
	cmd.MarkFlagsOneRequired("type", "status")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		user.Name = args[0]
		return holders.change(cmd, withJSON(remoting.UpdateUser, "username", user.Name, user), "Changed user "+user.Name)
	}
	return cmd
}

func newUserDeleteCommand(holders accountHolders) *cobra.Command {
	cmd := &cobra.Command{Use: "delete NAME", Short: "Delete a user and its rules", Example: "  apogee user delete shop", Args: oneUser}
	confirm := addConfirmation(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := confirm("Delete user " + args[0] + " and its rules?"); err != nil {
			return err
		}
		return holders.change(cmd, remoting.Command{Code: remoting.DeleteUser, Fields: map[string]string{"username": args[0]}}, "Deleted user "+args[0])
	}
	return cmd
}
