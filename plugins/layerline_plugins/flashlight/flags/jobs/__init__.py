"""What a new, a fine-tuned or a resumed run puts under the user's flags."""
