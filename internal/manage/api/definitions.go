package api

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"time"

	"github.com/warren-broker/warren/internal/manage/definitions"
)

var definitionRoutes = []route{
	{"GET", "definitions", administrator, (*request).exportDefinitions},
	{"GET", "all-configuration", administrator, (*request).exportDefinitions},
	{"POST", "all-configuration", administrator, (*request).importDefinitions},
	{"GET", "definitions/{vhost}", administrator, (*request).exportDefinitions},
	{"POST", "definitions", administrator, (*request).importDefinitions},
	{"POST", "definitions/{vhost}", administrator, (*request).importDefinitions},
}

func (r *request) exportDefinitions() error {
	r.w.Header().Set("Content-Type", "application/json")
	if name := r.query.Get("download"); name != "" {
		r.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	}
	if definitions.Export(r.w, r.Broker, r.vhost, r.Version) != nil {
		panic(http.ErrAbortHandler) // so that half a document cannot pass for a whole one
	}
	return nil
}

func (r *request) importDefinitions() error {
	dryRun, dryRunErr := r.flag("dry_run")
	wantsReport, reportErr := r.flag("report")
	if err := cmp.Or(dryRunErr, reportErr); err != nil {
		return err
	}
	if r.query.Has("dry-run") || r.query.Has("dryrun") {
		return badRequest("a dry run is spelt dry_run=true")
	}
	file, err := r.readFile()
	if err != nil {
		return err
	}
	document, err := definitions.Parse(file)
	if err != nil {
		return err
	}
	// An import that has begun goes on without its client: a proxy's timeout must not leave half of it.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.http.Context()), importTimeout)
	defer cancel()
	_ = http.NewResponseController(r.w).SetWriteDeadline(time.Now().Add(importTimeout + clusterTimeout)) // else the server's holds
	importer := definitions.Importer{Broker: r.Broker, Rules: r.Rules, Limits: r.Limits, Hash: r.Auth.Hash}
	report, err := importer.Import(ctx, document, definitions.Options{VHost: r.vhost, DryRun: dryRun, Guarded: true})
	if err != nil {
		return err
	}
	if !dryRun {
		report.Log(r.Logger.With("user", r.user.Name))
	}
	if dryRun || wantsReport {
		return r.send(http.StatusOK, report)
	}
	return r.done(http.StatusNoContent)
}

// readFile reads the body, or the part named "file" of a form.
func (r *request) readFile() ([]byte, error) {
	body, err := r.readBody(definitions.MaxDocumentBytes)
	kind, parameters, _ := mime.ParseMediaType(r.http.Header.Get("Content-Type"))
	if err != nil || kind != "multipart/form-data" {
		return body, err
	}
	for form := multipart.NewReader(bytes.NewReader(body), parameters["boundary"]); ; {
		part, err := form.NextPart()
		if err != nil {
			return nil, badRequest("the form has no part named file")
		}
		if part.FormName() == "file" {
			body, err = io.ReadAll(part)
			return body, invalid(err)
		}
	}
}
