package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/rs/zerolog"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/messages/auth"
	"github.com/apogee-mq/apogee/netio/certs"
	"github.com/apogee-mq/apogee/netio/client"
)

// passwordVariable has no flag, since every user of a machine can read a command line.
const passwordVariable = settings.EnvPrefix + "PASSWORD"

// protection is the flags for credentials and TLS. Each has an environment variable.
type protection struct {
	user, tls, ca, cert, key, insecure string
	neverAsk                           bool // for a password
}

type protectionFlag struct {
	name     string
	value    *string
	isSwitch bool
	usage    string
}

func (f protectionFlag) variable() string {
	return settings.EnvPrefix + strings.ToUpper(strings.ReplaceAll(f.name, "-", "_"))
}

func (p *protection) flags() []protectionFlag {
	return []protectionFlag{
		{"user", &p.user, false, "Sign requests as this `name`, with the password in $" + passwordVariable + " or typed when asked"},
		{"tls", &p.tls, true, "Connect with TLS, as any other --tls flag does"},
		{"tls-ca", &p.ca, false, "Trust the authorities in this PEM `file`, in place of the system's"},
		{"tls-cert", &p.cert, false, "Show the server the certificate in this PEM `file`"},
		{"tls-key", &p.key, false, "The private key of --tls-cert, in this PEM `file`"},
		{"tls-insecure", &p.insecure, true, "Accept any server certificate, such as a self-signed one"},
	}
}

// isProtectionEntry tells whether a NAME=value of the environment is for the commands that connect, and so no setting.
func isProtectionEntry(entry string) bool {
	name, _, _ := strings.Cut(entry, "=")
	return name == passwordVariable || slices.ContainsFunc(new(protection).flags(), func(f protectionFlag) bool { return f.variable() == name })
}

// switchFlag is a boolean that stays empty until it is given.
type switchFlag string

func (s *switchFlag) Set(text string) error { *s = switchFlag(text); return nil }
func (s *switchFlag) String() string        { return cmp.Or(string(*s), "false") }
func (*switchFlag) Type() string            { return "bool" }
func (*switchFlag) IsBoolFlag() bool        { return true }

func (p *protection) addFlags(set *pflag.FlagSet) {
	for _, f := range p.flags() {
		if usage := f.usage + " ($" + f.variable() + ")"; f.isSwitch {
			set.VarPF((*switchFlag)(f.value), f.name, "", usage).NoOptDefVal = "true"
		} else {
			set.StringVar(f.value, f.name, "", usage)
		}
	}
}

// settle fills in what the flags leave to the environment. A switch is then empty if it is off.
func (p *protection) settle() error {
	for _, f := range p.flags() {
		*f.value = cmp.Or(*f.value, os.Getenv(f.variable()))
		if f.isSwitch && *f.value != "" {
			on, err := strconv.ParseBool(*f.value)
			if err != nil {
				return fmt.Errorf("--%s and %s are true or false, not %q", f.name, f.variable(), *f.value)
			}
			if !on {
				*f.value = ""
			}
		}
	}
	return nil
}

func (p protection) dialer() (d client.Dialer, err error) {
	if err := p.settle(); err != nil {
		return d, err
	}
	if cmp.Or(p.tls, p.ca, p.cert, p.key, p.insecure) != "" {
		config, err := certs.Client(certs.Files{Cert: p.cert, Key: p.key, Trust: p.ca}, p.insecure == "", zerolog.Nop())
		if err != nil {
			return d, err
		}
		d.TLS = config()
	}
	if p.user == "" {
		return d, nil
	}
	d.Credentials = auth.Credentials{User: p.user, Password: os.Getenv(passwordVariable)}
	if d.Credentials.Password == "" {
		if p.neverAsk || !isTerminal(os.Stdin) {
			return d, fmt.Errorf("user %q needs a password; put it in %s", p.user, passwordVariable)
		}
		d.Credentials.Password, err = readSecret(os.Stdin, os.Stderr, "Password of "+printable(p.user))
	}
	return d, err
}

func isTerminal(in io.Reader) bool {
	file, is := in.(*os.File)
	return is && term.IsTerminal(int(file.Fd()))
}

// readSecret asks at a terminal, without echo, and otherwise takes the first line.
func readSecret(in io.Reader, prompts io.Writer, prompt string) (string, error) {
	if isTerminal(in) {
		fmt.Fprint(prompts, prompt+": ")
		defer fmt.Fprintln(prompts)
		secret, err := term.ReadPassword(int(in.(*os.File).Fd()))
		return string(secret), err
	}
	lines := bufio.NewScanner(in)
	if !lines.Scan() {
		return "", errors.Join(errors.New("standard input holds no password"), lines.Err())
	}
	return strings.TrimPrefix(lines.Text(), "\uFEFF"), nil
}
