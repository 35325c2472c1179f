package certs

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var (
	errEncrypted = errors.New("the key is encrypted: 'openssl pkey' writes it without a passphrase")
	errNotPEM    = errors.New("it has no -----BEGIN line: convert DER or PKCS #12 to PEM")
)

// readPEM refuses what the standard library would pass over in silence: an
// authority or an intermediate that is skipped shows only as clients that fail.
func readPEM(file string) (string, error) {
	saved, err := os.ReadFile(file)
	if err != nil {
		return "", fmt.Errorf("read a TLS file: %w", err)
	}
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(saved))
	if err != nil {
		return "", fmt.Errorf("%s: %w", file, err)
	}
	// A bundle that was joined from several files can have a byte order mark
	// before each block, and no line end after it.
	text = strings.ReplaceAll(strings.ReplaceAll(text, "\ufeff", ""), "----------BEGIN", "-----\n-----BEGIN")
	if err := checkBlocks(text); err != nil {
		return "", fmt.Errorf("%s: %w", file, err)
	}
	return text, nil
}

func checkBlocks(text string) error {
	whole := 0
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		whole++
		if block.Type == "ENCRYPTED PRIVATE KEY" || block.Headers["DEK-Info"] != "" {
			return errEncrypted
		}
		if block.Type == "CERTIFICATE" {
			if _, err := x509.ParseCertificate(block.Bytes); err != nil {
				return fmt.Errorf("PEM block %d: %w", whole, err)
			}
		}
	}
	switch begun := strings.Count(text, "-----BEGIN"); {
	case begun == 0:
		return errNotPEM
	case whole < begun:
		return fmt.Errorf("%d of its %d PEM blocks are cut short, indented or damaged", begun-whole, begun)
	}
	return nil
}
