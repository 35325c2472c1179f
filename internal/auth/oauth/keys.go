package oauth

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"os"

	"github.com/go-jose/go-jose/v4"
)

// loadKeys reads the key files anew, and asks the provider if it has a part in it.
func (p *Provider) loadKeys(ctx context.Context) ([]jose.JSONWebKey, error) {
	keys, err := readKeyFiles(p.config.KeyFiles)
	if err != nil {
		return nil, err
	}
	address := p.config.JWKSURL
	if p.discoversKeys() {
		found, err := p.discover(ctx)
		if err != nil {
			return nil, err
		}
		address = found.Keys
	} else if address == "" {
		return keys, nil
	}
	fetched, err := p.fetchKeys(ctx, address)
	if err != nil {
		return nil, fmt.Errorf("get the keys at %q: %w", address, err)
	}
	return append(keys, fetched...), nil
}

func (p *Provider) fetchKeys(ctx context.Context, address string) (keys []jose.JSONWebKey, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	response, err := p.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the answer is %s", response.Status)
	}
	var set struct{ Keys []json.RawMessage }
	if err := json.NewDecoder(response.Body).Decode(&set); err != nil {
		return nil, err
	}
	if set.Keys == nil {
		return nil, errors.New("the answer is not a JSON Web Key Set")
	}
	for _, text := range set.Keys {
		// A key of an unknown kind must not hide the others, and a secret that is published is none.
		var key jose.JSONWebKey
		if key.UnmarshalJSON(text) == nil && key.IsPublic() {
			keys = append(keys, key)
		}
	}
	return keys, nil
}

func readKeyFiles(files map[string]string) (keys []jose.JSONWebKey, err error) {
	for id, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		key, err := parseKey(bytes.TrimPrefix(text, []byte("\ufeff")))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		key.KeyID = id
		keys = append(keys, key)
	}
	return keys, nil
}

// parseKey takes a shared secret only as a JSON Web Key, so that no public key can pass for one.
func parseKey(text []byte) (key jose.JSONWebKey, err error) {
	block, _ := pem.Decode(text)
	switch {
	case block == nil:
		if key.UnmarshalJSON(text) != nil {
			return key, errors.New("this is neither PEM nor one JSON Web Key")
		}
		if _, shared := key.Key.([]byte); !shared {
			key = key.Public()
		}
	case block.Type == "PUBLIC KEY":
		key.Key, err = x509.ParsePKIXPublicKey(block.Bytes)
	case block.Type == "RSA PUBLIC KEY":
		key.Key, err = x509.ParsePKCS1PublicKey(block.Bytes)
	case block.Type == "CERTIFICATE":
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return key, err
		}
		key.Key = certificate.PublicKey
	default:
		err = fmt.Errorf("this is a %s, and must be a public key or a certificate", block.Type)
	}
	return key, err
}
