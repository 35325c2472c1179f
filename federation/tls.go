package federation

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"os"
	"strings"

	"github.com/warren-broker/warren/internal/links"
)

const maxPEMBytes = 4 << 20

// tlsConfig reads the files anew, so that a reconnect picks up renewed certificates.
func tlsConfig(uri links.URI) (*tls.Config, error) {
	if !uri.TLS {
		return nil, nil
	}
	host, _, _ := net.SplitHostPort(uri.Addr)
	config := &tls.Config{ServerName: cmp.Or(uri.ServerName, host), InsecureSkipVerify: uri.Unverified}
	if uri.CAFile != "" {
		roots, err := readPEM(uri.CAFile)
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(roots) {
			return nil, fmt.Errorf("%s holds no PEM certificate", uri.CAFile)
		}
	}
	if uri.CertFile != "" {
		cert, certErr := readPEM(uri.CertFile)
		key, keyErr := readPEM(uri.KeyFile)
		pair, err := tls.X509KeyPair(cert, key)
		if err := cmp.Or(certErr, keyErr, err); err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func readPEM(path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && (!info.Mode().IsRegular() || info.Size() > maxPEMBytes) {
		return nil, fmt.Errorf("%s is not a file of at most %d bytes", path, maxPEMBytes)
	}
	content, err := os.ReadFile(path)
	return []byte(strings.TrimPrefix(string(content), "\ufeff")), err
}
