// Package peer carries encrypted connections between nodes over one port.
//
// Both ends prove that they know the cluster secret, and the caller names the
// cluster and the node that it wants, so a stale address reaches nobody else.
//
// It imports only the standard library.
package peer

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"math/big"
)

// ErrWrongSecret means that the other end has another cluster secret.
var ErrWrongSecret = errors.New("the peer has a different cluster secret")

// DeriveKey returns 32 bytes that depend on the secret and on what they are for.
func DeriveKey(secret []byte, purpose string) []byte {
	key, err := hkdf.Key(sha256.New, secret, []byte("warren cluster secret 1"), purpose, 32)
	if err != nil {
		panic(err) // only for a length that SHA-256 cannot give
	}
	return key
}

// tlsConfig serves both ends. All nodes derive the same key pair and accept no other.
func tlsConfig(secret []byte) (*tls.Config, error) {
	private := ed25519.NewKeyFromSeed(DeriveKey(secret, "peer tls"))
	public, _ := private.Public().(ed25519.PublicKey)
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return nil, fmt.Errorf("make the peer certificate: %w", err)
	}
	return &tls.Config{
		MinVersion:                  tls.VersionTLS13,
		Certificates:                []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
		ClientAuth:                  tls.RequireAnyClientCert,
		InsecureSkipVerify:          true, //nolint:gosec // VerifyConnection pins the key instead
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || !public.Equal(state.PeerCertificates[0].PublicKey) {
				return ErrWrongSecret
			}
			return nil
		},
	}, nil
}
