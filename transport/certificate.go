package transport

// CertificateSubject is the distinguished name in the client's verified certificate, or "".
func (c *Conn) CertificateSubject() string {
	if certificate := c.clientCertificate(); certificate != nil {
		return certificate.Subject.String()
	}
	return ""
}
