// Apogee is a message broker that speaks RocketMQ's protocol. This command runs it and operates it.
package main

import (
	"fmt"
	"os"
	"strings"
)

func main() {
	if err := newRootCommand().Execute(); err != nil {
		for line := range strings.SplitSeq(err.Error(), "\n") {
			fmt.Fprintln(os.Stderr, "apogee:", printable(line))
		}
		os.Exit(1)
	}
}
