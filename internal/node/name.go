package node

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/warren-broker/warren/internal/node/config"
)

// nameFile keeps the name in the data folder, because a container's host name
// changes with each start. It is one line of text.
const nameFile = "node-name"

func chooseName(settings *config.Config) (string, error) {
	if settings.NodeName != "" {
		return settings.NodeName, nil
	}
	if name := recordedName(settings.DataDir); name != "" {
		return name, nil
	}
	name, err := os.Hostname()
	if err != nil {
		return "", fmt.Errorf("cannot tell the host's name, so set node-name: %w", err)
	}
	return name, nil
}

// recordedName is empty for a new folder. The cluster reports one that cannot be read.
func recordedName(dataDir string) string {
	text, _ := os.ReadFile(filepath.Join(dataDir, nameFile))
	return strings.TrimSpace(string(text))
}

// recordName must wait until the cluster has accepted and locked the folder.
func recordName(dataDir, name string) error {
	if recordedName(dataDir) == name {
		return nil
	}
	return os.WriteFile(filepath.Join(dataDir, nameFile), []byte(name+"\n"), 0o600)
}
