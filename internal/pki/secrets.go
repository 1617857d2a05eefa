package pki

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"
)

// RenewSecrets brings the authority's Secret and one for each holder up to date, and returns the names of those that it
// wrote. It creates none, so that its Role can name every Secret that it may touch.
func RenewSecrets(ctx context.Context, secrets corev1client.SecretInterface, authority string, holders []Holder, now time.Time) (written []string, err error) {
	update := func(name string, renew func(Files) (Files, error)) error {
		return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
			secret, err := secrets.Get(ctx, name, metav1.GetOptions{})
			if err != nil {
				return err
			}
			files, err := renew(secret.Data)
			if err != nil {
				return fmt.Errorf("the Secret %s: %w", name, err)
			}
			if maps.EqualFunc(files, secret.Data, bytes.Equal) {
				return nil
			}
			secret.Data = files
			if _, err = secrets.Update(ctx, secret, metav1.UpdateOptions{}); err == nil {
				written = append(written, name)
			}
			return err
		})
	}
	var authorities Authorities
	err = update(authority, func(stored Files) (files Files, err error) {
		authorities, files, err = RenewAuthorities(stored, now)
		return files, err
	})
	for _, holder := range holders {
		if err == nil {
			err = update(holder.Name, func(stored Files) (Files, error) { return authorities.Renew(stored, holder) })
		}
	}
	return written, err
}
