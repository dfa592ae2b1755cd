package e2e

import (
	"os"
	"testing"

	"github.com/apogee-mq/apogee/cmd/e2e/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// fields is short for the type that nearly every raw request takes.
type fields = harness.Fields
