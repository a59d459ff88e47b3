package poolfile_test

import (
	"os"
	"testing"

	"github.com/poolwright/poolwright/test/seed"
)

func TestMain(m *testing.M) { os.Exit(seed.Run(m)) }
