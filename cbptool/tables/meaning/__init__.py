"""What cells mean beyond plain numbers and words: amounts, times, ids, totals and missing labels."""
