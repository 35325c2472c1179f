//go:build !linux

package lab

import (
	"errors"
	"os"
)

func openTap(string) (*os.File, error) { return nil, errors.ErrUnsupported }

func allocate(*os.File, int64) error { return errors.ErrUnsupported }
